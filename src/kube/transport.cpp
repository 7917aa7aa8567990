#include "kube/transport.h"

namespace etcdop::kube {
namespace {

constexpr std::size_t kMostIdleSessions = 16;

}  // namespace

Result<web::Response> Transport::perform(const Request& request, Duration timeout, const std::stop_token& stop,
                                         const web::LineReceiver& receive) {
  web::Request http{.method = request.method,
                    .url = config_.server + request.path,
                    .headers = config_.impersonation_headers,
                    .body = request.body,
                    .ca = config_.ca,
                    .tls_server_name = config_.tls_server_name,
                    .skip_tls_verify = config_.skip_tls_verify,
                    .timeout = timeout,
                    .receive = receive,
                    .stop = stop};
  // The server names the fields' manager after the agent. An empty Expect saves a round trip for large bodies.
  http.headers.insert(http.headers.end(), {"User-Agent: etcd-operator", "Accept: application/json, */*", "Expect:"});
  if (request.method != "GET") http.headers.push_back("Content-Type: " + request.content_type);
  if (!config_.proxy_url.empty() || config_.ignore_proxy_environment) http.proxy = config_.proxy_url;

  const auto credentials = TRY(credentials_.current(wall_time()));
  auto response = perform_as(credentials, http);
  if (!response || response->status != 401) return response;
  credentials_.reject(credentials);
  const auto renewed = TRY(credentials_.current(wall_time()));
  return renewed == credentials ? response : perform_as(renewed, std::move(http));
}

Result<web::Response> Transport::perform_as(const Credentials& credentials, web::Request request) {
  if (credentials.token.find_first_of("\r\n") != std::string::npos)
    return fail(Code::Unauthenticated, "the token has a line break in it");
  if (!credentials.token.empty()) request.headers.push_back("Authorization: Bearer " + credentials.token);
  request.certificate = credentials.certificate;
  request.key = credentials.key;

  std::unique_ptr<web::Session> session;
  if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
    session = std::move(idle_.back());
    idle_.pop_back();
  }
  if (!session) session = std::make_unique<web::Session>();
  auto response = session->perform(request);

  const std::scoped_lock lock(mutex_);
  // If the server has vanished, each of the other connections would cost a timeout too.
  if (failed_with(response, Code::Unavailable)) idle_.clear();
  if (response && idle_.size() < kMostIdleSessions) idle_.push_back(std::move(session));
  return response;
}

}  // namespace etcdop::kube
