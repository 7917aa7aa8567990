#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "base/file.h"
#include "pki/certificate.h"

struct ssl_st;

// How a snapshot gets from the operator to an initial member's launcher: TLS, carrying messages that each follow their
// length.
//
//   sender: "seed 1 <sha256>"   launcher: "ok"   sender: the snapshot in pieces, then ""   launcher: "ok"
//
// In place of "ok" the launcher may give a reason. It takes nothing but the snapshot that its launcher config names, so
// the sender needs no identity. The sender knows the launcher by a fingerprint from the pod's status.
//
// A survivor's launcher hands its database over by the same exchange. The operator dials, but the launcher is the
// sender: it knows the operator by a fingerprint from its launcher config, and greets it with a token from there.
//
// A worker and a scratch pod take turns at sending, over one connection. See backup/scratch_link.h.
namespace etcdop::protocol {

inline constexpr int kRestorePort = 2383;
// On the launcher's HTTP port: 200 while it is listening for a snapshot, and 404 otherwise.
inline constexpr char kSnapshotWantedPath[] = "/v1/seed-wanted";
// The init container's termination message is this, and then the SHA-256 of the launcher's certificate.
inline constexpr std::string_view kFingerprintPrefix = "seed-certificate=";

// A certificate that is known by its fingerprint, so nobody looks at its name or dates.
struct Identity {
  pki::KeyPair pair;
  std::string fingerprint;
};
Result<Identity> make_identity();
// For an init container: writes a new one into `folder`, and returns the termination message that names it.
Result<std::string> write_identity(const std::filesystem::path& folder);
Result<> leave_termination_message(std::string_view message);
Result<pki::KeyPair> read_identity(const std::filesystem::path& folder);

// On every address, of both families where the kernel has IPv6.
Result<FileDescriptor> listen_on(int port);
// No value once `stop` is requested.
std::optional<FileDescriptor> next_caller(const FileDescriptor& listener, const std::stop_token& stop);
Result<FileDescriptor> dial(const std::string& address, int port);

class RestoreChannel {
 public:
  using Sink = std::function<Result<>(std::string_view bytes)>;
  // Each returns once the receiver has agreed to take the snapshot.
  static Result<RestoreChannel> offer(FileDescriptor socket, const std::string& fingerprint, const std::string& sha256);
  static Result<RestoreChannel> offer(const std::string& address, int port, const std::string& fingerprint,
                                      const std::string& sha256);
  static Result<RestoreChannel> accept(FileDescriptor socket, const pki::KeyPair& identity, const std::string& sha256);

  Result<> send(std::string_view bytes);
  // Succeeds once the launcher holds the whole snapshot.
  Result<> finish();

  // Succeeds only if the bytes had the hash.
  Result<> receive(const std::filesystem::path& file, const std::string& sha256, const std::stop_token& stop);
  // For a caller that checks the bytes itself.
  Result<> receive(const Sink& sink);

  // Makes a call on another thread fail.
  void interrupt() const;

 private:
  RestoreChannel(FileDescriptor socket, const pki::KeyPair* identity);
  Result<> write(std::string_view message);
  Result<std::string> read();
  Result<> expect_ok();
  Result<> drain(const Sink& sink);
  Result<> save(const std::filesystem::path& file, const std::string& sha256);

  FileDescriptor socket_;
  std::shared_ptr<ssl_st> tls_;
};

}  // namespace etcdop::protocol
