#include "base/file.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

namespace etcdop {

Error system_error(std::string_view what) {
  const int number = errno;
  const Code code = number == ENOENT                      ? Code::NotFound
                    : number == EACCES || number == EPERM ? Code::Forbidden
                                                          : Code::Internal;
  return Error{code, std::generic_category().message(number)}.during(what);
}

Result<std::string> read_file(const std::filesystem::path& path) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return fail(system_error(path.native()));
  return file.read_all().transform_error([&](const Error& error) { return error.during(path.native()); });
}

Result<> replace_file(const std::filesystem::path& path, std::string_view content, unsigned mode) {
  const std::string draft = path.native() + ".new";
  const FileDescriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode));
  if (!file) return fail(system_error(draft));
  RETURN_IF_ERROR(during(draft, file.write_all(content)));
  if (fsync(file.get()) != 0) return fail(system_error(path.native()));
  return move_file(draft, path);
}

Result<> move_file(const std::filesystem::path& from, const std::filesystem::path& to) {
  if (rename(from.c_str(), to.c_str()) != 0) return fail(system_error(to.native()));
  const FileDescriptor folder(open(to.has_parent_path() ? to.parent_path().c_str() : ".", O_RDONLY | O_CLOEXEC));
  if (!folder || fsync(folder.get()) != 0) return fail(system_error(to.native()));
  return {};
}

FileDescriptor::~FileDescriptor() {
  if (number_ >= 0) close(number_);
}

Result<std::string> FileDescriptor::read_all() const {
  std::string content;
  std::array<char, 16384> buffer{};
  while (true) {
    const ssize_t count = read(number_, buffer.data(), buffer.size());
    if (count == 0) return content;
    if (count > 0)
      content.append(buffer.data(), count);
    else if (errno != EINTR)
      return fail(system_error("read"));
  }
}

Result<> FileDescriptor::write_all(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = write(number_, bytes.data(), bytes.size());
    if (count >= 0)
      bytes.remove_prefix(count);
    else if (errno != EINTR)
      return fail(system_error("write"));
  }
  return {};
}

Result<std::string> FileDescriptor::read_at(std::size_t offset, std::size_t size) const {
  std::string bytes(size, '\0');
  const ssize_t count = pread(number_, bytes.data(), size, static_cast<off_t>(offset));
  if (count < 0) return fail(system_error("read"));
  if (count < std::ssize(bytes)) return fail(Code::Corrupt, "the file ends too early");
  return bytes;
}

Result<> FileDescriptor::write_at(std::size_t offset, std::string_view bytes) const {
  if (lseek(number_, static_cast<off_t>(offset), SEEK_SET) < 0) return fail(system_error("seek"));
  return write_all(bytes);
}

}  // namespace etcdop
