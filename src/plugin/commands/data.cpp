// snapshot save and ctl: the two through which a cluster's data reaches the user.

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

#include "api/names.h"
#include "api/releases.h"
#include "backup/snapshot.h"
#include "base/text.h"
#include "controller/observe/fresh_read.h"
#include "datadir/standby.h"
#include "plan/model/names.h"
#include "plan/resources/manifests.h"
#include "plugin/commands/commands.h"
#include "plugin/probe.h"

namespace etcdop::plugin {
namespace {

constexpr Duration kStallTimeout = 60s;

// Among those in touch with a quorum, spare the leader. Without a quorum, take the one that has most.
Result<SeenMember> choose_donor(const Look& look, const Arguments& arguments) {
  const auto fitness = [](const SeenMember& member) {
    return std::tuple(member.healthy, member.healthy && !member.leads(),
                      member.role != api::Role::Learner && member.status, member.status ? member.status->revision : 0);
  };
  if (look.members.empty() || (look.observed.spec.hibernate && look.observed.pods.empty()))
    return fail(look.require_quorum("take a snapshot").error());
  auto donor =
      arguments.has("member") ? look.member(arguments.value("member")) : std::ranges::max(look.members, {}, fitness);
  if (!donor || donor->status) return donor;
  return fail(Code::NotReady,
              (arguments.has("member") ? "" : "no member gives a snapshot; ") + donor->name + ": " + donor->problem);
}

Result<backup::Digest> download(const etcd::Client& client, const SeenMember& donor, const FileDescriptor& file) {
  Progress progress;
  std::int64_t received = 0;
  backup::Digest digest;
  const backup::Source from_etcd = [&](const backup::Sink& sink) { return client.snapshot(sink, kStallTimeout); };
  RETURN_IF_ERROR(backup::checked(from_etcd, digest)([&](std::string_view bytes) {
    received += std::ssize(bytes);
    progress.show("Downloading " + size_text(donor.status->db_size) + " from " + donor.name, received,
                  donor.status->db_size);
    return file.write_all(bytes);
  }));
  return digest;
}

// The file appears only when it is whole, and only its owner can read it.
Result<backup::Digest> download_to(const std::string& path, const etcd::Client& client, const SeenMember& donor) {
  if (path == "-") return download(client, donor, FileDescriptor(dup(STDOUT_FILENO)));
  std::string draft = path + ".part-XXXXXX";
  const FileDescriptor file(mkostemp(draft.data(), O_CLOEXEC));
  if (!file) return fail(system_error(path));
  const OnInterrupt remove_draft([&] { unlink(draft.c_str()); });
  auto digest = download(client, donor, file);
  if (digest && (fsync(file.get()) != 0 || rename(draft.c_str(), path.c_str()) != 0)) digest = fail(system_error(path));
  if (!digest) unlink(draft.c_str());
  return digest;
}

Result<> check_destination(const std::string& path, const Arguments& arguments) {
  if (path == "-") {
    if (isatty(STDOUT_FILENO) == 0 && !arguments.wants_json()) return {};
    return fail(Code::Invalid, "a snapshot on standard output needs a pipe or a file there, and no --output");
  }
  std::error_code unreadable;
  const auto present = std::filesystem::status(path, unreadable);
  if (!exists(present)) return {};
  if (!is_regular_file(present))
    return fail(Code::Invalid, path + " is not a file; name one, or - for standard output");
  if (arguments.has("overwrite")) return {};
  return fail(Code::AlreadyExists, path + " exists; pass --overwrite to replace it");
}

Result<> snapshot_save(const Session& session) {
  const std::string& path = session.arguments.operands.back();
  RETURN_IF_ERROR(check_destination(path, session.arguments));
  // Other tools would restore it with the standby's own users, and leases that never expire.
  if (!at(TRY(session.cluster()), {"status", "standby"}).is_null())
    return fail(Code::Invalid, "this is a standby; take the snapshot from its source, or promote it first");
  Probe probe(session);
  const auto donor =
      TRY(probe.look().and_then([&](const Look& look) { return choose_donor(look, session.arguments); }));
  if (!donor.healthy)
    note("warning: " + donor.name + " is not in touch with a quorum, so it may lack the latest writes");
  const auto digest = TRY(download_to(path, probe.client(donor), donor));
  if (path == "-") return {};
  const std::int64_t revision = donor.status->revision;
  return print(session.arguments,
               {{"file", path},
                {"member", donor.name},
                {"revision", revision},
                {"size", digest.size},
                {"sha256", digest.sha256}},
               tick() + "Saved revision " + std::to_string(revision) + " as " + path + " (" + size_text(digest.size) +
                   ", checksum verified)\n");
}

bool sets(const Words& words, const std::string& flag) {
  return std::ranges::any_of(words,
                             [&](const std::string& word) { return word == flag || word.starts_with(flag + "="); });
}

// The pods to talk to. etcdctl runs in the first.
Result<std::vector<plan::Pod>> choose_pods(const plan::Observed& observed, const std::string& member) {
  std::vector<plan::Pod> pods = observed.pods;
  std::erase_if(pods, [&](const plan::Pod& pod) {
    if (!member.empty()) return pod.name != member;
    const bool former = observed.state && !observed.has_member(pod.name);
    return former || pod.terminating || pod.finished || pod.ip.empty() || !pod.problem.empty();
  });
  if (std::ranges::any_of(pods, &plan::Pod::ready))
    std::erase_if(pods, [](const plan::Pod& pod) { return !pod.ready; });
  if (pods.empty())
    return fail(Code::NotReady, member.empty() ? "no member runs" : observed.name + " has no running member " + member);
  return pods;
}

// The operator's client certificate, which every member's pod mounts, under either set of key names.
Result<Words> tls_flags(const Session& session, const plan::Pod& pod) {
  if (pod.secrets.server_secret.empty()) return Words{};
  const auto secret = TRY(controller::get_secret(session.kube, session.ns, pod.secrets.operator_secret));
  const auto file = [&](const std::string& original, const std::string& otherwise) {
    return std::string(protocol::kOperatorSecretFolder) + "/" + (secret.data.contains(original) ? original : otherwise);
  };
  const bool has_ca = secret.data.contains("etcd-client-ca.crt") || secret.data.contains("ca.crt");
  return Words{"--cert=" + file("etcd-client.crt", "tls.crt"), "--key=" + file("etcd-client.key", "tls.key"),
               "--cacert=" + (has_ca ? file("etcd-client-ca.crt", "ca.crt")
                                     : std::string(protocol::kTlsInUseFolder) + "/server-ca.crt")};
}

Result<Words> etcdctl_command(const Session& session, const std::vector<plan::Pod>& pods) {
  const Words& given = session.arguments.passed_on;
  Words command{"/usr/local/bin/etcdctl"};
  // Before 3.4 it speaks v2 unless told, and those images have `env`.
  if (!api::has(pods.front().command.version, api::Feature::EtcdctlDefaultsToV3))
    command.insert(command.begin(), {"env", "ETCDCTL_API=3"});
  Words endpoints;
  for (const plan::Pod& pod : pods) {
    const std::string host = pod.peer_url().empty() ? pod.ip : plan::host_of_peer(pod.peer_url());
    if (pod.secrets.server_secret.empty() == pods.front().secrets.server_secret.empty())
      endpoints.push_back((pod.secrets.server_secret.empty() ? "http://" : "https://") +
                          host_and_port(host, api::kClientPort));
  }
  if (!sets(given, "--endpoints")) command.push_back("--endpoints=" + join(endpoints, ","));
  const auto tls = TRY(tls_flags(session, pods.front()));
  command.append_range(tls);
  command.append_range(given);
  return command;
}

// "user:password". Empty where auth is off, or the user signs in as someone else. Nobody may write to a standby.
Result<std::string> login_for(const Session& session, plan::Observed observed) {
  if (sets(session.arguments.passed_on, "--user")) return "";
  controller::Access access;
  access.expect_auth();
  RETURN_IF_ERROR(access.read_secrets(session.kube, observed, wall_time()));
  if (access.password().empty() && !observed.auth.secret_problem.empty())
    return fail(Code::Forbidden, observed.auth.secret_problem);
  const bool is_standby = observed.state && observed.state->standby;
  return access.password().empty() ? "" : (is_standby ? datadir::kReaderUser : "root") + (":" + access.password());
}

void pass_input_on(int channel) {
  const FileDescriptor to(channel);
  std::array<char, 16384> buffer{};
  for (ssize_t count = 0; (count = read(STDIN_FILENO, buffer.data(), buffer.size())) > 0;)
    if (!to.write_all({buffer.data(), static_cast<std::size_t>(count)})) break;
  shutdown(channel, SHUT_WR);
}

// The password goes by standard input to the launcher, because the arguments of an exec show in the audit log.
Result<int> execute(const Session& session, const std::string& pod, const Words& command, const std::string& login) {
  const bool with_input = session.arguments.has("stdin");
  Words words{"exec", "--namespace=" + session.ns, pod, std::string("--container=") + plan::kEtcdContainer};
  if (with_input || !login.empty()) words.emplace_back("--stdin");
  words.emplace_back("--");
  if (!login.empty())
    words.insert(words.end(), {std::string(protocol::kLauncherFolder) + "/etcd-launcher", "with-env"});
  words.append_range(command);
  const auto kubectl =
      TRY(Kubectl::start(session.arguments, words, login.empty() ? std::vector<int>() : std::vector{STDIN_FILENO}));
  if (!login.empty()) {
    const FileDescriptor& channel = kubectl->channel();
    std::ignore = channel.write_all("ETCDCTL_USER=" + login + "\n");  // if kubectl has gone, it has said why
    if (with_input)
      std::thread(pass_input_on, dup(channel.get())).detach();
    else
      shutdown(channel.get(), SHUT_WR);
  }
  return kubectl->wait();
}

Result<> ctl(const Session& session) {
  if (std::ranges::contains_subrange(session.arguments.passed_on, Words{"snapshot", "save"}))
    return fail(Code::Invalid, "that would write the file in a member's pod; use: kubectl etcd snapshot save FILE");
  const auto object = session.cluster();
  const auto cluster = TRY(object.and_then(std::bind_front(controller::read_around, session.kube)));
  const auto pods = choose_pods(cluster.observed, session.arguments.value("member"));
  if (!pods && !session.arguments.has("member")) return fail(pods.error().during(why_not_serving(*object)));
  RETURN_IF_ERROR(pods);
  const auto command = TRY(etcdctl_command(session, *pods));
  const auto login = TRY(login_for(session, cluster.observed));
  if (!login.empty() && pods->front().legacy) {
    return fail(Code::Unsupported,
                "the pods of coreos/etcd-operator cannot take a password safely; give etcdctl --user root:PASSWORD, or "
                "restart them");
  }
  const auto status = TRY(execute(session, pods->front().name, command, login));
  std::_Exit(status);  // etcdctl's own, and without waiting for a thread that may be reading the terminal
}

}  // namespace

Command snapshot_command() {
  return {.name = "snapshot save",
          .summary = "Download a snapshot to this machine",
          .description =
              "The file is what etcdctl snapshot save writes, and appears only once its checksum is verified. FILE may "
              "be - for standard output. Without a quorum it comes from the survivor that has most.",
          .operands = {kClusterOperand, {"FILE", Offer::Files, true}},
          .flags = {{"member", "MEMBER", "The one to take it from [a healthy follower]", Offer::Members},
                    {"overwrite", "", "Replace FILE if it exists"},
                    kOutputFlag},
          .examples = {"snapshot save example example.db"},
          .run = snapshot_save};
}

Command ctl_command() {
  return {
      .name = "ctl",
      .summary = "Run etcdctl with the cluster's endpoints, certificates and root login",
      .description = "It is the etcdctl in a member's own image, which needs no shell. On a standby it can only read.",
      .operands = {kClusterOperand},
      .passes_on = "ETCDCTL-ARGUMENTS",
      .flags = {{"member", "MEMBER", "Talk to this one only", Offer::Members},
                {"stdin", "", "Pass standard input on", Offer::Nothing, 'i'}},
      .examples = {"ctl example -- get --prefix /config", "ctl example -- endpoint status -w table",
                   "ctl example -i -- put motd <motd.txt"},
      .run = ctl};
}

}  // namespace etcdop::plugin
