#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/result.h"

namespace etcdop {

// The error that `errno` holds, after `what`.
Error system_error(std::string_view what);

Result<std::string> read_file(const std::filesystem::path& path);

// Readers see the old content or the new, also after a power cut.
Result<> replace_file(const std::filesystem::path& path, std::string_view content, unsigned mode = 0644);
// The same for a file that has been synced, on the same volume.
Result<> move_file(const std::filesystem::path& from, const std::filesystem::path& to);

// Closes its descriptor.
class FileDescriptor {
 public:
  explicit FileDescriptor(int number = -1) : number_(number) {}
  FileDescriptor(FileDescriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  FileDescriptor& operator=(FileDescriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~FileDescriptor();

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

  // None closes the descriptor.
  [[nodiscard]] Result<std::string> read_all() const;
  [[nodiscard]] Result<> write_all(std::string_view bytes) const;
  // These fail unless all the bytes are read or written.
  [[nodiscard]] Result<std::string> read_at(std::size_t offset, std::size_t size) const;
  [[nodiscard]] Result<> write_at(std::size_t offset, std::string_view bytes) const;

 private:
  int number_;
};

}  // namespace etcdop
