#include "e2e/harness/backup_objects.h"

#include "base/text.h"
#include "e2e/harness/wait.h"

namespace etcdop::e2e {
namespace {

void apply(const Namespace& ns, const std::string& kind, const std::string& name, const std::string& spec) {
  ns.apply("apiVersion: " + std::string(kClusters.api_version) + "\nkind: " + kind + "\nmetadata: {name: " + name +
           "}\nspec: {" + spec + "}");
}

std::string reason_of(const Object& object) { return object["status.reason"] + object["status.Reason"]; }

}  // namespace

void apply_backup(const Namespace& ns, const std::string& name, const std::string& spec) {
  apply(ns, "EtcdBackup", name, spec);
}
void apply_restore(const Namespace& ns, const std::string& name, const std::string& spec) {
  apply(ns, "EtcdRestore", name, spec);
}

Object wait_for_success(const Namespace& ns, kube::Resource kind, const std::string& name, Duration timeout) {
  Object object;
  const auto has_ended = [&] {
    object = ns.get(kind, name);
    require(object["status.succeeded"] == "true" || object["status.phase"] == "Failed", object["status"]);
    return true;
  };
  eventually(name + " succeeds", has_ended, timeout);
  require(object["status.succeeded"] == "true", name + " failed: " + reason_of(object));
  return object;
}

Object wait_for_refusal(const Namespace& ns, kube::Resource kind, const std::string& name, const std::string& cause) {
  Object object;
  eventually(name + " is refused for: " + cause, [&] {
    object = ns.get(kind, name);
    require(reason_of(object).contains(cause) || !object["status.completionTime"].empty(), object["status"]);
    return true;
  });
  require(object["status.succeeded"] == "false" && reason_of(object).contains(cause),
          name + " has " + object["status"]);
  return object;
}

Time wait_until_backed_up(const Namespace& ns, const std::string& backup, std::int64_t revision) {
  Object object;
  eventually(backup + " holds revision " + std::to_string(revision), [&] {
    object = ns.get(kBackups, backup);
    require(parse_integer(object["status.restorableRevision"]).value_or(0) >= revision, object["status"]);
    return true;
  });
  return parse_time(object["status.restorableTo"]).value();
}

StoreServer start_store(StoreServer::Kind kind, StoreServer::Transport transport) {
  return {kind, transport, sandbox_setting("SANDBOX_ADDRESS")};
}

void grant_access(const Namespace& ns, const StoreServer& server) {
  ns.apply(secret_manifest("store", server.config("").secret) +
           secret_manifest("wrong-store", server.config("", /*right_key=*/false).secret));
  ns.kubectl("create configmap store-ca --from-file ca.crt=/dev/stdin", server.config("").ca);
}

std::string storage(const StoreServer& server, const std::string& path, const std::string& secret) {
  const store::Config config = server.config("");
  return (config.provider == store::Provider::S3 ? "storageType: S3, s3: {awsSecret: "
                                                 : "storageType: ABS, abs: {absSecret: ") +
         secret + ", path: '" + path + "', endpoint: '" + config.endpoint + "'" +
         (config.ca.empty() ? "}" : ", caConfigMap: {name: store-ca}}");
}

void export_backup(const StoreServer& minio, const std::string& path, const std::string& file,
                   const std::string& options) {
  const TemporaryFolder credentials;
  for (const auto& [name, value] : minio.config("").secret) must(replace_file(credentials / name, value));
  run("build/bin/etcd-operator export s3://" + path + " -o " + file + " --secret " + credentials / "" + " --endpoint " +
      minio.config("").endpoint + " " + options);
}

}  // namespace etcdop::e2e
