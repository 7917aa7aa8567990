#include "fleet/stand_in_ports.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <grpcpp/generic/callback_generic_service.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <array>
#include <deque>
#include <format>
#include <thread>

#include "api/names.h"
#include "base/file.h"
#include "base/text.h"
#include "e2e/harness/wait.h"
#include "fleet/stand_in_tls.h"

namespace etcdop::bench {
namespace {

class Answer : public grpc::ServerGenericBidiReactor {
 public:
  explicit Answer(const StandInMembers::Reply& reply) : stays_open_(reply.stays_open) {
    if (!reply.message) {
      if (!stays_open_) Finish({grpc::UNKNOWN, reply.error});
      return;
    }
    const grpc::Slice slice(*reply.message);
    message_ = grpc::ByteBuffer(&slice, 1);
    stays_open_ ? StartWrite(&message_) : StartWriteAndFinish(&message_, {}, grpc::Status::OK);
  }
  void OnCancel() override {
    if (stays_open_) Finish(grpc::Status::CANCELLED);
  }
  void OnDone() override { delete this; }

 private:
  const bool stays_open_;
  grpc::ByteBuffer message_;
};

class Ports : public grpc::CallbackGenericService {
 public:
  Ports(StandInMembers& members, const kube::Client& kube) : members_(members), tls_(kube) {
    server_ = grpc::ServerBuilder().RegisterCallbackGenericService(this).BuildAndStart();
    for (const int port : {api::kClientPort, api::kLauncherPort}) {
      threads_.emplace_back(
          [this, listener = listen_on(port)](const std::stop_token& stop) { take_calls(listener.get(), stop); });
    }
  }
  ~Ports() override {
    threads_.clear();
    server_->Shutdown(std::chrono::system_clock::now());
  }

  grpc::ServerGenericBidiReactor* CreateReactor(grpc::GenericCallbackServerContext* call) override {
    return new Answer(members_.grpc_answer(split(call->host(), ':')[0], split(call->method(), '/').back(),
                                           call->client_metadata().contains("token")));
  }

 private:
  static FileDescriptor listen_on(int port) {
    FileDescriptor listener(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const int yes = 1;
    setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    setsockopt(listener.get(), IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
    // So that no caller can hold up the one thread.
    setsockopt(listener.get(), IPPROTO_TCP, TCP_DEFER_ACCEPT, &yes, sizeof yes);
    const sockaddr_in any{.sin_family = AF_INET, .sin_port = htons(port)};
    e2e::require(bind(listener.get(), reinterpret_cast<const sockaddr*>(&any), sizeof any) == 0 &&
                     listen(listener.get(), SOMAXCONN) == 0,
                 system_error("listening").message);
    return listener;
  }

  static std::string address_called(int connection) {
    sockaddr_in local{};
    socklen_t size = sizeof local;
    getsockname(connection, reinterpret_cast<sockaddr*>(&local), &size);
    std::array<char, INET_ADDRSTRLEN> text{};
    return inet_ntop(AF_INET, &local.sin_addr, text.data(), text.size());
  }

  void take_calls(int listener, const std::stop_token& stop) {
    const std::stop_callback interrupt(stop, [&] { shutdown(listener, SHUT_RDWR); });
    std::deque<std::pair<Time, FileDescriptor>> unanswered;
    while (FileDescriptor connection{accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)}) {
      while (!unanswered.empty() && unanswered.front().first < wall_time() - 5s) unanswered.pop_front();
      const std::string address = address_called(connection.get());
      if (members_.answers(address))
        answer(std::move(connection), address);
      else
        unanswered.emplace_back(wall_time(), std::move(connection));
    }
  }

  // As etcd does, one port serves both HTTP and gRPC.
  void answer(FileDescriptor connection, const std::string& address) {
    constexpr char kTlsHandshake = 0x16;
    std::array<char, 1024> request{};
    recv(connection.get(), request.data(), request.size() - 1, MSG_PEEK);
    if (request[0] == kTlsHandshake) {
      if (auto pod = members_.pod_at(address)) {
        tls_.unwrap(std::move(connection), std::move(*pod),
                    [this, address](FileDescriptor plain) { answer(std::move(plain), address); });
      }
      return;
    }
    if (std::string_view(request.data()).starts_with("POST ")) return;
    if (!std::string_view(request.data()).starts_with("GET ")) {
      fcntl(connection.get(), F_SETFL, O_NONBLOCK);
      grpc::AddInsecureChannelFromFd(server_.get(), fcntl(connection.get(), F_DUPFD_CLOEXEC, 0));
      return;
    }
    recv(connection.get(), request.data(), request.size() - 1, 0);
    const std::string body = members_.http_answer(address, split(request.data(), ' ')[1]);
    (void)connection.write_all(std::format("HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n{}", body.size(), body));
  }

  StandInMembers& members_;
  std::unique_ptr<grpc::Server> server_;
  StandInTls tls_;
  std::vector<std::jthread> threads_;
};

}  // namespace

std::shared_ptr<void> serve(StandInMembers& members, const kube::Client& kube) {
  return std::make_shared<Ports>(members, kube);
}

}  // namespace etcdop::bench
