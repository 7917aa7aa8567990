#include "e2e/harness/manual.h"

#include <ranges>

#include "base/text.h"
#include "e2e/harness/command.h"
#include "e2e/harness/wait.h"

namespace etcdop::e2e {

std::string ManualPage::text(const std::string& heading, int number) const {
  std::string block;
  bool is_here = false;
  int fences = 0;
  std::size_t indent = 0;
  for (const std::string& line : split(must(read_file(file_)), '\n')) {
    if (line.starts_with("## ")) is_here = line.substr(3) == heading;
    if (is_here && trim(line).starts_with("```")) {
      ++fences;
      indent = line.find('`');
    } else if (is_here && fences == (2 * number) - 1) {
      block += line.substr(std::min(indent, line.size())) + "\n";
    }
  }
  require(!block.empty(), file_ + " has no block " + std::to_string(number) + " under " + heading);
  for (const auto& [words, ours] : replacements_)
    block = std::ranges::to<std::string>(std::views::join_with(std::views::split(block, words), ours));
  return std::string(trim(block));
}

std::string ManualPage::command(const std::string& heading, int number) const {
  const std::string block = text(heading, number);
  return block.starts_with("apiVersion:") ? "kubectl apply -f - <<<" + shell_word(block) : block;
}

}  // namespace etcdop::e2e
