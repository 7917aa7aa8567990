#pragma once

#include <filesystem>
#include <string>

#include "base/file.h"

namespace etcdop::launcher {

// A member's volume. Beside etcd's data directory it holds `member.json`, which says whose data that is.
class Volume {
 public:
  enum class Content {
    Nothing,  // that etcd could start from
    Own,
    Foreign,
  };

  Volume(std::filesystem::path data, std::string token, std::string member);

  // Kept until the process ends. Fails while another launcher has it, as after a pod was deleted by force.
  Result<> lock();
  [[nodiscard]] Result<Content> inspect() const;
  // etcd writes its log before it says a word to any peer.
  [[nodiscard]] bool has_log() const;
  // etcd never leaves a log file without a first record. What it says of one differs with each release.
  [[nodiscard]] bool has_blank_log() const;
  // Of etcd's cluster version, as its database records it. 0 if that cannot be read.
  [[nodiscard]] int minor() const;
  // Marks the volume as this member's, and clears away what a start that got nowhere left behind.
  [[nodiscard]] Result<> claim() const;
  // Marks the volume as this member's if it has no mark, and leaves the data as it is.
  [[nodiscard]] Result<> inherit() const;

  // `first-start.json` lasts from etcd's first start until it answers, also if the launcher is killed with it.
  [[nodiscard]] Result<> note_first_start(const std::string& nonce) const;
  // The start token is used up, since there is a log.
  void note_log() const;
  void note_answer() const;
  [[nodiscard]] bool is_unused() const;
  // Of a start token under which etcd has written no log. Empty if there is none.
  [[nodiscard]] std::string unused_nonce() const;

 private:
  [[nodiscard]] Result<> mark() const;

  std::filesystem::path data_;
  std::filesystem::path identity_file_;
  std::filesystem::path first_start_file_;
  std::string token_;
  std::string member_;
  FileDescriptor lock_;
};

}  // namespace etcdop::launcher
