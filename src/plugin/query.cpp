#include "plugin/query.h"

#include "api/query.h"
#include "backup/scratch_link.h"
#include "base/text.h"
#include "pki/encoding.h"
#include "plugin/kubectl.h"
#include "plugin/transfer.h"

namespace etcdop::plugin {
namespace {

constexpr Duration kTunnelTimeout = 20s;
constexpr Duration kTimeToTakeUp = 30s;

Result<Json> await_answer(const Session& session, const std::string& name) {
  const Time asked = wall_time();
  return session.follow(
      controller::kQueries, name, "nothing was changed", [&](const Json& query, Progress& progress) -> Result<bool> {
        const Json& status = at(query, {"status"});
        const api::QueryStatus read = api::read_query_status(status);
        if (read.phase == api::Phase::Failed || read.phase == api::Phase::Invalid)
          return fail(Code::Invalid, read.reason);
        if (!read.phase && wall_time() - asked > kTimeToTakeUp)
          return fail(Code::NotReady,
                      "no operator has taken the EtcdQuery up; it may be too old, or lack the right to etcdqueries");
        if (!read.succeeded) {
          progress.show(read.phase ? "Reading the backup" : "Waiting for the operator",
                        integer_at(status, {"progress", "bytes"}), integer_at(status, {"progress", "totalBytes"}));
        }
        return read.succeeded;
      });
}

Result<protocol::AnswerSummary> read_answer(const Session& session, const api::QueryStatus& status,
                                            const std::string& token,
                                            const std::function<Result<>(const protocol::KeyChange&)>& visit) {
  Tunnel tunnel(session.arguments, session.ns, status.pod, {protocol::kRestorePort});
  const int port = TRY(tunnel.open(protocol::kRestorePort, kTunnelTimeout));
  auto link = TRY(backup::ScratchLink::to_pod({status.pod, "127.0.0.1", port, status.fingerprint, token}, {}));
  std::optional<protocol::AnswerSummary> summary;
  std::string pending;
  RETURN_IF_ERROR(link.fetch([&](std::string_view bytes) -> Result<> {
    pending += bytes;
    std::string_view rest = pending;
    for (std::size_t end = 0; (end = rest.find('\n')) != std::string_view::npos; rest.remove_prefix(end + 1)) {
      auto line = TRY(protocol::decode_answer_line(rest.substr(0, end)));
      if (const auto* change = std::get_if<protocol::KeyChange>(&line))
        RETURN_IF_ERROR(visit(*change));
      else
        summary = std::get<protocol::AnswerSummary>(std::move(line));
    }
    pending.erase(0, pending.size() - rest.size());
    return {};
  }));
  if (!summary) return fail(Code::Unavailable, "the answer has been cut short");
  return *summary;
}

}  // namespace

Result<Time> read_time(const Arguments& arguments, const std::string& flag) {
  const std::string text = arguments.value(flag);
  if (const auto time = parse_time(text)) return *time;
  if (const auto ago = parse_duration(text)) return wall_time() - *ago;
  return fail(Code::Invalid,
              "--" + flag + ": \"" + text +
                  "\" is neither a time with its zone, such as 2026-02-27T13:05:00Z, nor how long ago, such as 15m");
}

Result<> set_point(const Arguments& arguments, const std::string& flag, const std::string& stem, Json& spec) {
  if (!arguments.has(flag)) return {};
  const auto revision = parse_integer(arguments.value(flag));
  if (revision && *revision < 1) return fail(Code::Invalid, "--" + flag + ": revisions start at 1");
  if (revision)
    spec[stem + "Revision"] = *revision;
  else
    spec[stem + "Time"] = format_exact_time(TRY(read_time(arguments, flag)));
  return {};
}

bool is_utf8(const std::string& bytes) { return Json::parse(to_text(bytes)) == bytes; }

Result<std::string> read_key(const Arguments& arguments, const std::string& flag) {
  std::string key = arguments.value(flag);
  if (!is_utf8(key)) return fail(Code::Invalid, "--" + flag + ": must be UTF-8; give a shorter prefix that is");
  return key;
}

Result<protocol::AnswerSummary> ask_backup(const Session& session, const std::string& cluster, Json spec,
                                           const std::function<Result<>(const protocol::KeyChange&)>& visit) {
  const std::string token = pki::hex_encode(pki::random_bytes(16));
  spec["readerTokenHash"] = pki::sha256_hex(token);
  api::Findings findings;
  api::read_query_spec(spec, findings);
  RETURN_IF_ERROR(check(findings));
  const auto created = session.kube.create(controller::kQueries, session.ns,
                                           {{"apiVersion", api::kApiVersion},
                                            {"kind", "EtcdQuery"},
                                            {"metadata", {{"generateName", cluster + "-"}}},
                                            {"spec", spec}});
  if (failed_with(created, Code::NotFound))
    return fail(Code::NotFound, "Kubernetes does not know etcdqueries; apply the operator's CRDs");
  const std::string name = name_of(TRY(created));
  // Its scratch pod goes with it.
  const auto remove = [&] { std::ignore = session.kube.remove(controller::kQueries, session.ns, name); };
  const OnInterrupt on_interrupt(remove);
  auto summary = await_answer(session, name).and_then([&](const Json& query) {
    return read_answer(session, api::read_query_status(at(query, {"status"})), token, visit);
  });
  remove();
  return summary;
}

}  // namespace etcdop::plugin
