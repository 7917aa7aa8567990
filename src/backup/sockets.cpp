#include "backup/sockets.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>

namespace etcdop::backup {
namespace {

// One byte, with room for one descriptor.
struct Envelope {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> attachment{};
  msghdr message{
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = attachment.data(), .msg_controllen = attachment.size()};
};

}  // namespace

Result<FileDescriptor> offer_socket(const FileDescriptor& control) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return fail(system_error("socketpair"));
  FileDescriptor ours(ends[0]);
  const FileDescriptor theirs(ends[1]);
  Envelope envelope;
  const cmsghdr header{.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::memcpy(envelope.attachment.data(), &header, sizeof header);
  std::memcpy(&envelope.attachment[CMSG_LEN(0)], &ends[1], sizeof(int));
  if (TEMP_FAILURE_RETRY(sendmsg(control.get(), &envelope.message, MSG_NOSIGNAL)) < 0 && errno != EPIPE &&
      errno != ECONNRESET)
    return fail(system_error("passing a socket"));
  return ours;
}

FileDescriptor accept_socket(const FileDescriptor& control) {
  Envelope envelope;
  int number = -1;
  if (TEMP_FAILURE_RETRY(recvmsg(control.get(), &envelope.message, MSG_CMSG_CLOEXEC)) > 0 &&
      envelope.message.msg_controllen > 0)
    std::memcpy(&number, &envelope.attachment[CMSG_LEN(0)], sizeof number);
  return FileDescriptor(number);
}

}  // namespace etcdop::backup
