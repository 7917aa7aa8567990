#pragma once

#include <map>
#include <string>

namespace etcdop::e2e {

// The blocks of code on a page of the manual, with some of their words replaced by a test's own.
class ManualPage {
 public:
  explicit ManualPage(std::string file, std::map<std::string, std::string> replacements = {})
      : file_(std::move(file)), replacements_(std::move(replacements)) {}

  // Counted from 1 under that heading.
  [[nodiscard]] std::string text(const std::string& heading, int number) const;
  // What a reader types for it: a manifest is applied.
  [[nodiscard]] std::string command(const std::string& heading, int number) const;

 private:
  std::string file_;
  std::map<std::string, std::string> replacements_;
};

}  // namespace etcdop::e2e
