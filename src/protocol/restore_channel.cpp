#include "protocol/restore_channel.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>

#include "base/pieces.h"
#include "pki/encoding.h"

namespace etcdop::protocol {
namespace {

constexpr std::size_t kLargestMessage = std::size_t{1} << 20;
// Without one, each TLS record of 16 KiB costs its own system calls and its own trip through the network stack.
constexpr long kBufferSize = 256L << 10;
constexpr std::size_t kFlushEvery = std::size_t{16} << 20;
// A stranger who connects and says nothing holds up the sender for this long.
constexpr int kGreetingSeconds = 10;
constexpr int kStallSeconds = 120;

std::string greeting(const std::string& sha256) { return "seed 1 " + sha256; }
Error broken() { return {Code::Unavailable, "the connection broke or stalled"}; }

void set_timeout(const FileDescriptor& socket, int seconds) {
  const timeval limit{.tv_sec = seconds};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(socket.get(), SOL_SOCKET, option, &limit, sizeof limit);
}

std::string hex_of(const std::array<unsigned char, 32>& hash) {
  return pki::hex_encode({reinterpret_cast<const char*>(hash.data()), hash.size()});
}

void present(SSL* tls, const pki::KeyPair& identity) {
  const std::string pem = identity.certificate + identity.key;
  const std::unique_ptr<BIO, decltype(&BIO_free)> input(BIO_new_mem_buf(pem.c_str(), -1), BIO_free);
  const std::unique_ptr<X509, decltype(&X509_free)> certificate(
      PEM_read_bio_X509(input.get(), nullptr, nullptr, nullptr), X509_free);
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      PEM_read_bio_PrivateKey(input.get(), nullptr, nullptr, nullptr), EVP_PKEY_free);
  // Without them the handshake fails, which is reported.
  if (certificate && key) SSL_use_cert_and_key(tls, certificate.get(), key.get(), nullptr, 1);
}

}  // namespace

Result<Identity> make_identity() {
  auto pair = TRY(pki::make_ca("etcd-operator", wall_time(), wall_time() + 24h));
  const auto certificates = TRY(pki::parse_certificates(pair.certificate));
  return Identity{std::move(pair), certificates.front().fingerprint};
}

Result<std::string> write_identity(const std::filesystem::path& folder) {
  const Identity identity = TRY(make_identity());
  RETURN_IF_ERROR(replace_file(folder / "tls.crt", identity.pair.certificate));
  RETURN_IF_ERROR(replace_file(folder / "tls.key", identity.pair.key));
  return std::string(kFingerprintPrefix) + identity.fingerprint;
}

Result<> leave_termination_message(std::string_view message) {
  const FileDescriptor last_words(open("/dev/termination-log", O_WRONLY | O_TRUNC | O_CLOEXEC));
  if (!last_words) return fail(system_error("/dev/termination-log"));
  return last_words.write_all(message);
}

Result<pki::KeyPair> read_identity(const std::filesystem::path& folder) {
  auto certificate = TRY(read_file(folder / "tls.crt"));
  auto key = TRY(read_file(folder / "tls.key"));
  return pki::KeyPair{std::move(certificate), std::move(key)};
}

Result<FileDescriptor> listen_on(int port) {
  FileDescriptor listener(socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const bool ipv6 = static_cast<bool>(listener);
  if (!ipv6) listener = FileDescriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int yes = 1;
  const int no = 0;
  setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  if (ipv6) setsockopt(listener.get(), IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof no);
  const sockaddr_in6 six{.sin6_family = AF_INET6, .sin6_port = htons(port)};
  const sockaddr_in four{.sin_family = AF_INET, .sin_port = htons(port)};
  const int bound = ipv6 ? bind(listener.get(), reinterpret_cast<const sockaddr*>(&six), sizeof six)
                         : bind(listener.get(), reinterpret_cast<const sockaddr*>(&four), sizeof four);
  if (bound != 0 || listen(listener.get(), 8) != 0) return fail(system_error("port " + std::to_string(port)));
  return listener;
}

std::optional<FileDescriptor> next_caller(const FileDescriptor& listener, const std::stop_token& stop) {
  while (!stop.stop_requested())
    if (pollfd waiting{listener.get(), POLLIN}; poll(&waiting, 1, 100) > 0)
      return FileDescriptor(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
  return std::nullopt;
}

Result<FileDescriptor> dial(const std::string& address, int port) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(address.c_str(), std::to_string(port).c_str(), &hints, &found) != 0)
    return fail(Code::Invalid, address + " is not an IP address");
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> peer(found, freeaddrinfo);
  FileDescriptor connection(socket(peer->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  set_timeout(connection, kGreetingSeconds);
  if (connect(connection.get(), peer->ai_addr, peer->ai_addrlen) != 0)
    return fail(Code::Unavailable, system_error("cannot connect to port " + std::to_string(port)).message);
  return connection;
}

RestoreChannel::RestoreChannel(FileDescriptor socket, const pki::KeyPair* identity) : socket_(std::move(socket)) {
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  tls_.reset(SSL_new(context.get()), SSL_free);
  invariant(tls_ != nullptr, "TLS is available");
  SSL_set_min_proto_version(tls_.get(), TLS1_3_VERSION);
  BIO* buffered = BIO_push(BIO_new(BIO_f_buffer()), BIO_new_socket(socket_.get(), BIO_NOCLOSE));
  invariant(BIO_set_buffer_size(buffered, kBufferSize) == 1, "a buffer is available");
  SSL_set_bio(tls_.get(), buffered, buffered);
  if (identity != nullptr) present(tls_.get(), *identity);
  set_timeout(socket_, kGreetingSeconds);
  // Or the end of each short message would wait for a delayed acknowledgement.
  const int yes = 1;
  setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
}

Result<RestoreChannel> RestoreChannel::offer(FileDescriptor socket, const std::string& fingerprint,
                                             const std::string& sha256) {
  RestoreChannel channel(std::move(socket), nullptr);
  if (SSL_connect(channel.tls_.get()) != 1) return fail(broken());
  std::array<unsigned char, 32> hash{};
  const X509* certificate = SSL_get0_peer_certificate(channel.tls_.get());
  if (certificate == nullptr || X509_digest(certificate, EVP_sha256(), hash.data(), nullptr) != 1 ||
      hex_of(hash) != fingerprint) {
    return fail(Code::Unauthenticated, "its certificate is not the one that the pod's status names");
  }
  RETURN_IF_ERROR(channel.write(greeting(sha256)));
  RETURN_IF_ERROR(channel.expect_ok());
  set_timeout(channel.socket_, kStallSeconds);
  return channel;
}

Result<RestoreChannel> RestoreChannel::offer(const std::string& address, int port, const std::string& fingerprint,
                                             const std::string& sha256) {
  return dial(address, port).and_then([&](FileDescriptor socket) {
    return offer(std::move(socket), fingerprint, sha256);
  });
}

Result<RestoreChannel> RestoreChannel::accept(FileDescriptor socket, const pki::KeyPair& identity,
                                              const std::string& sha256) {
  RestoreChannel channel(std::move(socket), &identity);
  if (SSL_accept(channel.tls_.get()) != 1) return fail(broken());
  const auto offered = TRY(channel.read());
  const bool wanted = offered == greeting(sha256);
  RETURN_IF_ERROR(channel.write(wanted ? "ok" : "it is waiting for another snapshot"));
  if (!wanted) return fail(Code::Invalid, "another snapshot was offered");
  set_timeout(channel.socket_, kStallSeconds);
  return channel;
}

Result<> RestoreChannel::send(std::string_view bytes) {
  return in_pieces(bytes, kLargestMessage, [this](std::string_view piece) { return write(piece); });
}

Result<> RestoreChannel::finish() {
  RETURN_IF_ERROR(write(""));
  return expect_ok();
}

Result<> RestoreChannel::receive(const std::filesystem::path& file, const std::string& sha256,
                                 const std::stop_token& stop) {
  const std::stop_callback interrupt(stop, [this] { this->interrupt(); });
  auto saved = save(file, sha256);
  // The snapshot is good even if the sender does not get to hear it.
  (void)write(saved ? "ok" : saved.error().message);
  return saved;
}

Result<> RestoreChannel::receive(const Sink& sink) {
  return drain(sink).and_then([&] { return write("ok"); });
}

void RestoreChannel::interrupt() const { shutdown(socket_.get(), SHUT_RDWR); }

Result<> RestoreChannel::drain(const Sink& sink) {
  while (true) {
    const auto piece = TRY(read());
    if (piece.empty()) return {};
    RETURN_IF_ERROR(sink(piece));
  }
}

Result<> RestoreChannel::save(const std::filesystem::path& file, const std::string& sha256) {
  const FileDescriptor output(open(file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (!output) return fail(system_error(file.native()));
  pki::Sha256 hash;
  std::size_t unflushed = 0;
  RETURN_IF_ERROR(drain([&](std::string_view piece) {
    hash.add(piece);
    // The file will be synced, and the disk can take it meanwhile.
    unflushed += piece.size();
    if (unflushed >= kFlushEvery) {
      sync_file_range(output.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
      unflushed = 0;
    }
    return output.write_all(piece);
  }));
  if (pki::hex_encode(hash.so_far()) != sha256)
    return fail(Code::Corrupt, "these are not the bytes that were verified");
  return {};
}

Result<> RestoreChannel::write(std::string_view message) {
  const std::uint32_t length = htonl(message.size());
  const auto put = [&](const void* bytes, std::size_t size) {
    std::size_t written = 0;
    return size == 0 || SSL_write_ex(tls_.get(), bytes, size, &written) == 1;
  };
  const bool sent =
      put(&length, sizeof length) && put(message.data(), message.size()) && BIO_flush(SSL_get_wbio(tls_.get())) == 1;
  return sent ? Result<>() : fail(broken());
}

Result<std::string> RestoreChannel::read() {
  const auto fill = [&](void* buffer, std::size_t size) {
    for (std::size_t done = 0, count = 0; done < size; done += count)
      if (SSL_read_ex(tls_.get(), static_cast<char*>(buffer) + done, size - done, &count) != 1) return false;
    return true;
  };
  std::uint32_t length = 0;
  if (!fill(&length, sizeof length) || ntohl(length) > kLargestMessage) return fail(broken());
  std::string message(ntohl(length), '\0');
  if (!fill(message.data(), message.size())) return fail(broken());
  return message;
}

Result<> RestoreChannel::expect_ok() {
  const auto answer = TRY(read());
  if (answer != "ok") return fail(Code::NotReady, "its launcher refused: " + answer.substr(0, 300));
  return {};
}

}  // namespace etcdop::protocol
