#include "plugin/transfer.h"

#include "api/enums.h"
#include "api/names.h"
#include "base/text.h"
#include "store/config.h"

namespace etcdop::plugin {
namespace {

using api::Phase;

// The operator tries for ever, but a script should not wait for ever on a wrong password.
constexpr Duration kTroubleTimeout = 30s;

struct Scheme {
  std::string_view prefix;
  const char* type;
  const char* secret_key;
};
constexpr std::array<Scheme, 4> kSchemes{{{"s3://", "S3", "awsSecret"},
                                          {"gs://", "GCS", "gcpSecret"},
                                          {"abs://", "ABS", "absSecret"},
                                          {"oss://", "OSS", "ossSecret"}}};

// Why it is getting nowhere, if it is not.
std::string trouble_of(const Json& status, std::optional<Phase> phase) {
  if (!phase) return "no operator has taken it up";
  const bool halted =
      phase == Phase::Waiting || phase == Phase::Retrying || phase == Phase::Invalid || phase == Phase::Failed;
  return halted || integer_at(status, {"progress", "bytes"}) == 0 ? string_at(status, {key_in(status, "reason")}) : "";
}

}  // namespace

std::vector<Flag> store_flags() {
  return {{"secret", "NAME", "The Secret with the credentials for that URL"},
          {"endpoint", "URL", "The store's address, if it is not the vendor's own"},
          {"region", "NAME", "The S3 region"},
          {"ca-config-map", "NAME", "A ConfigMap with the endpoint's CA, under ca.crt"},
          {"encryption-secret", "NAME", "The Secret with the encryption key"}};
}

Result<> check_store_flags(const Arguments& arguments, bool has_url) {
  for (const std::string flag : {"secret", "endpoint", "region", "ca-config-map"})
    if (!has_url && arguments.has(flag)) return fail(Code::Invalid, "--" + flag + " goes only with a store's URL");
  return {};
}

Result<Json> storage_fields(const Arguments& arguments, const std::string& url) {
  const auto scheme = std::ranges::find_if(kSchemes, [&](const Scheme& each) { return url.starts_with(each.prefix); });
  if (scheme == kSchemes.end())
    return fail(Code::Invalid, "\"" + url + "\" must start with s3://, gs://, abs:// or oss://");
  RETURN_IF_ERROR(during(url, store::parse_path(url)));
  Json block{{"path", url.substr(scheme->prefix.size())}};
  for (const auto& [flag, key] :
       {std::pair{"secret", scheme->secret_key}, {"endpoint", "endpoint"}, {"region", "region"}}) {
    if (arguments.has(flag)) block[key] = arguments.value(flag);
  }
  if (arguments.has("ca-config-map")) block["caConfigMap"]["name"] = arguments.value("ca-config-map");
  return Json{{"storageType", scheme->type}, {lower_case(scheme->type), block}};
}

std::string dated_name(const std::string& stem) {
  std::string time = format_time(wall_time());
  std::erase_if(time, [](char letter) { return letter == '-' || letter == ':' || letter == 'Z'; });
  std::ranges::replace(time, 'T', '-');
  return stem + "-" + time;
}

Result<> check(const api::Findings& findings) {
  if (findings.errors.empty()) return {};
  return fail(Code::Invalid, join(findings.errors, "; "));
}

Result<Json> carry_out(const Session& session, kube::Resource resource, const std::string& kind,
                       const std::string& name, const Json& spec) {
  auto created = TRY(session.kube.create(
      resource, session.ns,
      {{"apiVersion", api::kApiVersion}, {"kind", kind}, {"metadata", {{"name", name}}}, {"spec", spec}}));
  if (session.arguments.has("no-wait")) {
    RETURN_IF_ERROR(print(session.arguments, created, "Created " + kind + " " + name + "\n"));
    return created;
  }
  const std::string afterwards = kind + " " + name + " stays, and goes ahead when it can. To call it off: " +
                                 session.kubectl("delete " + lower_case(kind) + " " + name);
  Time untroubled = wall_time();
  return session.follow(resource, name, afterwards, [&](const Json& object, Progress& progress) -> Result<bool> {
    if (bool_at(object, {"status", "succeeded"})) return true;
    const Json& status = at(object, {"status"});
    const auto phase = api::enum_named<Phase>(string_at(status, {"phase"}));
    const std::string trouble = trouble_of(status, phase);
    if (phase == Phase::Failed || phase == Phase::Invalid || phase == Phase::AlreadyDone)
      return fail(Code::Invalid, trouble);
    if (trouble.empty()) untroubled = wall_time();
    const Reason cause = condition_of(object, Type::Succeeded).reason;
    if (cause == Reason::Misconfigured || cause == Reason::AccessDenied || wall_time() - untroubled > kTroubleTimeout)
      return fail(cause == Reason::Misconfigured ? Code::Unsupported : Code::NotReady, trouble + "\n" + afterwards);
    const std::string doing = !phase                    ? "Waiting for the operator"
                              : phase == Phase::Keeping ? "Keeping the present data"
                                                        : name_of(*phase);
    progress.show(phase && !trouble.empty() ? trouble : doing, integer_at(status, {"progress", "bytes"}),
                  integer_at(status, {"progress", "totalBytes"}));
    return false;
  });
}

}  // namespace etcdop::plugin
