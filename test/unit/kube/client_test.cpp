#include "kube/client.h"

#include <gmock/gmock.h>

#include <thread>

#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "pki/encoding.h"
#include "unit/server/fake_api_server.h"

namespace etcdop::kube {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

template <typename T>
std::string error_of(const Result<T>& result) {
  return result ? "no error" : result.error().message;
}

TEST(Requests, GoWhereTheApiExpectsThemOverOneConnection) {
  const FakeServer server(in_turn({{.body = R"({"kind":"Pod"})"}}));
  const Client client = server.client();
  const Json body = {{"a", nullptr}};
  EXPECT_EQ(string_at(client.get(kNodes, "", "odd/name").value(), {"kind"}), "Pod");
  EXPECT_TRUE(client.create(kPdbs, "ns", body));
  EXPECT_TRUE(client.replace(kPods, "ns", "p", body));
  EXPECT_TRUE(client.patch(kPods, "ns", "p", body));
  EXPECT_TRUE(client.patch_status(kPods, "ns", "p", body));
  EXPECT_TRUE(client.strategic_patch(kPods, "ns", "p", body));
  EXPECT_TRUE(client.remove(kPods, "ns", "p", {.uid = "u", .resource_version = "7", .grace_seconds = 0}));
  EXPECT_TRUE(failed_with(client.remove(kPods, "ns", ""), Code::Invalid));

  std::vector<std::string> sent;
  const auto requests = server.requests();
  for (const auto& request : requests) {
    sent.push_back(join({request.method, request.path, request.content_type}, " "));
    EXPECT_EQ(request.client_port, requests[0].client_port);
  }
  EXPECT_THAT(sent, ElementsAre("GET /api/v1/nodes/odd/name ",
                                "POST /apis/policy/v1/namespaces/ns/poddisruptionbudgets application/json",
                                "PUT /api/v1/namespaces/ns/pods/p application/json",
                                "PATCH /api/v1/namespaces/ns/pods/p application/merge-patch+json",
                                "PATCH /api/v1/namespaces/ns/pods/p/status application/merge-patch+json",
                                "PATCH /api/v1/namespaces/ns/pods/p application/strategic-merge-patch+json",
                                "DELETE /api/v1/namespaces/ns/pods/p application/json"));
  EXPECT_EQ(kNodes.path("", "odd/name"), "/api/v1/nodes/odd%2Fname");
  EXPECT_EQ(requests.at(3).body, R"({"a":null})");
  EXPECT_EQ(requests.back().body, R"({"apiVersion":"v1","gracePeriodSeconds":0,"kind":"DeleteOptions",)"
                                  R"("preconditions":{"resourceVersion":"7","uid":"u"}})");
}

TEST(Requests, FailWithTheServersMessageAndAreNotWrittenTwice) {
  const std::vector<std::pair<Reply, Code>> cases = {{refusal(401, "Unauthorized"), Code::Unauthenticated},
                                                     {refusal(403, "Forbidden"), Code::Forbidden},
                                                     {refusal(404, "NotFound"), Code::NotFound},
                                                     {refusal(409, "AlreadyExists"), Code::AlreadyExists},
                                                     {refusal(409, "Conflict"), Code::Conflict},
                                                     {refusal(410, "Expired"), Code::Expired},
                                                     {refusal(422, "Invalid"), Code::Invalid},
                                                     {refusal(504, "Timeout"), Code::Unavailable},
                                                     {{502, "<html>refused</html>"}, Code::Unavailable}};
  for (const auto& [reply, code] : cases) {
    const FakeServer server(in_turn({reply}));
    const auto result = server.client().create(kPods, "ns", Json::object());
    EXPECT_TRUE(failed_with(result, code)) << reply.status;
    EXPECT_THAT(error_of(result), HasSubstr("refused"));
    EXPECT_EQ(server.requests().size(), 1);
  }
}

TEST(Requests, AreRepeatedWhenThatIsSafe) {
  const FakeServer busy(in_turn({refusal(429, ""), {.status = 429, .retry_after = "0"}, {}}));
  EXPECT_TRUE(busy.client().create(kPods, "ns", Json::object()));
  EXPECT_EQ(busy.requests().size(), 3);

  const FakeServer failing(in_turn({refusal(500, ""), {}}));
  EXPECT_TRUE(failing.client().get_path("/apis"));

  const FakeServer swamped(in_turn({{.status = 429, .retry_after = "600"}}));
  EXPECT_TRUE(failed_with(swamped.client().get_path("/apis"), Code::NotReady));
  EXPECT_EQ(swamped.requests().size(), 1);
}

TEST(Requests, EndAtTheDeadlineOrWhenStopped) {
  const FakeServer server(in_turn({{.then_hang = true}}));
  std::stop_source stop;
  const std::jthread stopper([&] {
    eventually([&] { return !server.requests().empty(); });
    stop.request_stop();
  });
  EXPECT_EQ(error_of(server.client().with_stop(stop.get_token()).get_path("/apis")), "GET /apis: stopped");
  EXPECT_EQ(error_of(server.client().with_timeout(50ms).get_path("/apis")), "GET /apis: no answer in time");
}

TEST(Lists, FollowPages) {
  const FakeServer server(
      in_turn({{.body = R"({"metadata":{"continue":"a+b="},"items":[{"n":1,"items":[{}]},{"n":2}]})"},
               {.body = R"({"items":[{"n":3}],"metadata":{"resourceVersion":"9"}})"},
               {.body = R"({"kind":"Status"})"}}));
  std::vector<std::int64_t> numbers;
  const auto note = [&](const Json& item) { numbers.push_back(integer_at(item, {"n"})); };
  EXPECT_EQ(server.client().list(kPods, "", {.labels = "app in (a, b),!c"}, note).value(), "9");
  EXPECT_THAT(numbers, ElementsAre(1, 2, 3));
  EXPECT_EQ(server.requests().at(1).query,
            (std::map<std::string, std::string>{
                {"continue", "a+b="}, {"labelSelector", "app in (a, b),!c"}, {"limit", "100"}}));
  EXPECT_THAT(error_of(server.client().list(kPods, "", {}, note)), HasSubstr("not a list"));
}

TEST(PodHttp, ReturnsOnlyWholeSmallAnswers) {
  const FakeServer server(
      in_turn({{.body = "report"}, {404}, {503}, {.body = std::string(2 << 20, 'x')}, {.then_hang = true}}));
  const auto get = [&](Duration timeout) { return http_get("127.0.0.1", server.port(), "/report", timeout); };
  EXPECT_EQ(get(1min).value(), "report");
  EXPECT_TRUE(failed_with(get(1min), Code::NotFound));
  EXPECT_THAT(error_of(get(1min)), HasSubstr("status 503"));
  EXPECT_THAT(error_of(get(1min)), HasSubstr("too long"));
  EXPECT_THAT(error_of(get(50ms)), HasSubstr("no answer in time"));
}

class Configs : public testing::Test {
 protected:
  Configs() {
    std::string pattern = fs::temp_directory_path() / "kube-test-XXXXXX";
    folder = mkdtemp(pattern.data());
  }
  ~Configs() override { fs::remove_all(folder); }

  fs::path write(const std::string& name, const std::string& content) {
    fs::create_directories((folder / name).parent_path());
    replace_file(folder / name, content, 0700).value();
    return folder / name;
  }

  static std::string kubeconfig(const std::string& cluster, const std::string& user) {
    return std::format(R"(current-context: main
contexts:
- name: main
  context: {{cluster: here, user: me, namespace: team}}
clusters:
- name: here
  cluster: {{{}}}
users:
- name: me
  user: {{{}}}
)",
                       cluster, user);
  }

  Result<Config> load(const std::string& text) { return load_kubeconfig({write("config", text)}); }

  Client client_of(const FakeServer& server, const std::string& user, const std::string& cluster = "") {
    Config config = load(kubeconfig(std::format("server: '{}/', {}", server.config().server, cluster), user)).value();
    config.ignore_proxy_environment = true;
    return Client(config).with_timeout(1min);
  }

  static Environment environment(const std::map<std::string, std::string>& values) {
    return [values](const std::string& name) { return values.contains(name) ? values.at(name) : ""; };
  }

  fs::path folder;
  Time now = wall_time();
  pki::KeyPair ca = pki::make_ca("ours", now - 1h, now + 1h).value();
  pki::KeyPair leaf = pki::issue(ca, {"me", {"api.test"}, {}, true, true, now - 1h, now + 1h}).value();
};

TEST_F(Configs, MergeWithTheFirstFileWinningAndPathsRelativeToEachFile) {
  write("b/ca.crt", ca.certificate);
  const auto first = write("a/config", "users:\n- name: me\n  user: {tokenFile: token}\n");
  const auto second =
      write("b/config", kubeconfig("server: 'api.test:6443', certificate-authority: ca.crt", "token: late"));
  const auto list = join({first, "", folder / "missing", write("empty", ""), second}, ":");
  const Config config = load_config("", "", environment({{"KUBECONFIG", list}})).value();
  EXPECT_EQ(config.server, "https://api.test:6443");
  EXPECT_EQ(config.default_namespace, "team");
  EXPECT_EQ(config.ca, ca.certificate);
  EXPECT_EQ(config.token, "");
  EXPECT_EQ(config.token_file, folder / "a/token");
  EXPECT_THAT(error_of(load_config("", "", environment({{"KUBECONFIG", folder / "missing"}}))),
              HasSubstr("no file named"));
}

TEST_F(Configs, AreReadAsPeopleSaveThem) {
  const std::string plain = kubeconfig("server: 'https://api.test'", "token: 012345");
  for (const std::string& variant :
       {"\xef\xbb\xbf" + plain, join(split(plain, '\n'), "\r\n"), "# mine\n---\n" + plain,
        join(split(plain, '\n'), "\r"), "shared: &s {token: 012345}\n" + kubeconfig("server: api.test", "<<: *s")}) {
    EXPECT_EQ(load(variant).value().token, "012345") << variant;
  }
}

TEST_F(Configs, NameWhatIsWrong) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"just words", "not a kubeconfig"},
      {"users: [\n", "config: line "},
      {"clusters: {a: b}", "clusters must be a list"},
      {"kind: Config", "no current-context"},
      {"current-context: other\ncontexts: [{name: main}]", R"(no context "other" (it has: main))"},
      {kubeconfig("", ""), "no server"},
      {kubeconfig("server: [a]", ""), "line 7: a value of the wrong type"},
      {kubeconfig("server: a, certificate-authority-data: '%%%'", ""), "certificate-authority-data: not valid base64"},
      {kubeconfig("server: a, certificate-authority: gone.crt", ""), "gone.crt"},
      {kubeconfig("server: a", "client-certificate-data: " + pki::base64_encode(leaf.certificate)), "private key"},
      {kubeconfig("server: a", "auth-provider: {name: gcp}"), "auth-provider"},
      {kubeconfig("server: a", "exec: {command: login}"), "apiVersion"}};
  for (const auto& [text, complaint] : cases) EXPECT_THAT(error_of(load(text)), HasSubstr(complaint)) << text;
}

TEST_F(Configs, GiveMutualTlsThatChecksTheServer) {
  const FakeServer server(in_turn({{}}), &leaf, ca.certificate);
  const std::string user =
      std::format("client-certificate-data: {}, client-key: {}", pki::base64_encode(leaf.certificate),
                  write("key", leaf.key).filename().string());
  const std::string trust = "certificate-authority-data: " + pki::base64_encode(ca.certificate);
  const std::string mistrust =
      "certificate-authority-data: " + pki::base64_encode(pki::make_ca("ours", now - 1h, now + 1h)->certificate);
  const auto reach = [&](const std::string& as, const std::string& cluster) {
    return client_of(server, as, cluster).get_path("/apis");
  };
  EXPECT_EQ(error_of(reach(user, trust + ", tls-server-name: api.test")), "no error");
  EXPECT_EQ(error_of(reach(user, "insecure-skip-tls-verify: true")), "no error");
  EXPECT_TRUE(failed_with(reach(user, trust), Code::Invalid));
  EXPECT_TRUE(failed_with(reach(user, mistrust + ", tls-server-name: api.test"), Code::Invalid));
  EXPECT_FALSE(reach("", trust + ", tls-server-name: api.test"));
  EXPECT_EQ(server.requests().size(), 2);
}

TEST_F(Configs, InClusterFollowsTheRotatingToken) {
  const auto in_pod = environment({{"KUBERNETES_SERVICE_HOST", "fd00::1"}, {"KUBERNETES_SERVICE_PORT", "6443"}});
  EXPECT_THAT(error_of(load_in_cluster(in_pod, folder)), HasSubstr("token is not mounted"));
  write("token", "one\n");
  write("ca.crt", ca.certificate);
  write("namespace", "team");
  EXPECT_EQ(load_in_cluster(environment({}), folder)->server, "https://kubernetes.default.svc:443");
  Config config = load_in_cluster(in_pod, folder).value();
  EXPECT_EQ(config.server, "https://[fd00::1]:6443");
  EXPECT_EQ(config.default_namespace, "team");

  const FakeServer server(in_turn({{}}));
  config.server = server.config().server;
  const Client client(config);
  const auto token_sent = [&] { return client.get_path("/apis") ? server.requests().back().authorization : ""; };
  EXPECT_EQ(token_sent(), "Bearer one");
  write("token", "two");
  EXPECT_EQ(token_sent(), "Bearer two");
  fs::remove(folder / "token");
  EXPECT_EQ(token_sent(), "Bearer two");
}

TEST_F(Configs, RunAnExecPluginOnlyWhenItsTokenHasRunOut) {
  write("login", R"(#!/bin/sh
case $KUBERNETES_EXEC_INFO in *ExecCredential*) ;; *) exit 3 ;; esac
printf x >>"$0.runs"
echo "{\"status\":{\"token\":\"$PREFIX$(cat "$0.runs")\",\"expirationTimestamp\":\"$1-01-01T00:00:00Z\"}}"
)");
  const auto exec = [](const std::string& rest) {
    return "exec: {apiVersion: client.authentication.k8s.io/v1, " + rest + "}";
  };
  const FakeServer server(in_turn({{}, {}, refusal(401, "Unauthorized"), {}}));
  const Client lasting = client_of(server, exec("command: ./login, args: [2200], env: [{name: PREFIX, value: t}]"));
  const Client fleeting = client_of(server, exec("command: ./login, args: [2000]"));
  for (const Client& client : {lasting, lasting, lasting, fleeting, fleeting}) EXPECT_TRUE(client.get_path("/apis"));
  std::vector<std::string> tokens;
  for (const auto& request : server.requests()) tokens.push_back(request.authorization.substr(7));
  EXPECT_THAT(tokens, ElementsAre("tx", "tx", "tx", "txx", "xxx", "xxxx"));

  const auto complaint = [&](const std::string& rest) {
    return error_of(client_of(server, exec(rest)).get_path("/apis"));
  };
  EXPECT_THAT(complaint("command: ./gone, installHint: Install it first"), HasSubstr("Install it first"));
  EXPECT_THAT(complaint("command: 'false'"), HasSubstr("exit status 1"));
  EXPECT_THAT(complaint("command: 'true'"), HasSubstr("no ExecCredential"));
}

}  // namespace
}  // namespace etcdop::kube
