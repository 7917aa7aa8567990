#include "fleet/stand_in_tls.h"

#include <fcntl.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "base/json.h"
#include "e2e/harness/object.h"

namespace etcdop::bench {
namespace {

int choose_first_protocol(SSL* /*session*/, const unsigned char** chosen, unsigned char* size,
                          const unsigned char* offered, unsigned /*all*/, void* /*context*/) {
  *size = offered[0];
  *chosen = offered + 1;
  return SSL_TLSEXT_ERR_OK;
}

// Until either side hangs up.
void relay(SSL* outside, const std::function<void(FileDescriptor)>& answer) {
  std::array<int, 2> ends{};
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
  const FileDescriptor inside(ends[0]);
  FileDescriptor for_answer(ends[1]);
  std::array<char, 16384> buffer{};
  for (std::array<pollfd, 2> both{{{SSL_get_fd(outside), POLLIN}, {inside.get(), POLLIN}}};
       poll(both.data(), both.size(), -1) > 0;) {
    if (both[0].revents != 0) {
      const int count = SSL_read(outside, buffer.data(), buffer.size());
      if (count <= 0 || !inside.write_all({buffer.data(), static_cast<std::size_t>(count)})) return;
      if (for_answer) answer(std::exchange(for_answer, FileDescriptor()));
    }
    if (both[1].revents != 0) {
      const auto count = static_cast<int>(read(inside.get(), buffer.data(), buffer.size()));
      if (count <= 0 || SSL_write(outside, buffer.data(), count) <= 0) return;
    }
  }
}

}  // namespace

StandInTls::~StandInTls() {
  std::unique_lock lock(mutex_);
  closed_.wait(lock, [this] { return open_ == 0; });
}

std::shared_ptr<SSL_CTX> StandInTls::context_for(const StandInMembers::Pod& pod) {
  if (const std::scoped_lock lock(mutex_); contexts_.contains(pod.cluster)) return contexts_.at(pod.cluster);
  const auto found = kube_.get(kube::kSecrets, pod.namespace_name, pod.server_secret);
  if (!found) return nullptr;
  const e2e::Object secret(*found);
  const std::string pem = secret.secret("tls.crt") + secret.secret("tls.key");
  const std::shared_ptr<BIO> text(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  const std::shared_ptr<X509> certificate(PEM_read_bio_X509(text.get(), nullptr, nullptr, nullptr), X509_free);
  const std::shared_ptr<EVP_PKEY> key(PEM_read_bio_PrivateKey(text.get(), nullptr, nullptr, nullptr), EVP_PKEY_free);
  const std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX_use_cert_and_key(context.get(), certificate.get(), key.get(), nullptr, 1);
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, [](int /*is_valid*/, X509_STORE_CTX* /*chain*/) { return 1; });
  SSL_CTX_set_alpn_select_cb(context.get(), choose_first_protocol, nullptr);
  SSL_CTX_set_num_tickets(context.get(), 0);
  const std::scoped_lock lock(mutex_);
  return contexts_[pod.cluster] = context;
}

void StandInTls::unwrap(FileDescriptor connection, StandInMembers::Pod pod,
                        std::function<void(FileDescriptor)> answer) {
  const std::scoped_lock lock(mutex_);
  ++open_;
  std::thread([this, connection = std::move(connection), pod = std::move(pod), answer = std::move(answer)] {
    fcntl(connection.get(), F_SETFL, 0);
    if (const auto context = context_for(pod)) {
      const std::shared_ptr<SSL> session(SSL_new(context.get()), SSL_free);
      SSL_set_fd(session.get(), connection.get());
      if (SSL_accept(session.get()) == 1) relay(session.get(), answer);
    }
    const std::scoped_lock closing(mutex_);
    --open_;
    closed_.notify_all();
  }).detach();
}

}  // namespace etcdop::bench
