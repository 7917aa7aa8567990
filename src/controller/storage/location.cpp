#include "controller/storage/location.h"

#include <mutex>

#include "backup/platform.h"
#include "backup/streams.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "controller/observe/access.h"
#include "controller/observe/reach.h"
#include "controller/observe/secret.h"
#include "controller/observe/survey.h"

namespace etcdop::controller {
namespace {

Result<store::Secret> read_secret(const Context& context, const Key& key) {
  return awaited(get_secret(context.kube, key.ns, key.name), "Secret " + key.name).transform([](Secret secret) {
    return std::move(secret.data);
  });
}

Result<protocol::Location> platform_store(const Context& context, const BackupOptions& options, const std::string& ns,
                                          const std::string& backup_name) {
  if (!options.has_platform_store())
    return fail(Code::Invalid, "spec.storageType: is required, since the operator has no platform store");
  const bool is_tenant = ns != context.own_namespace;
  auto object = context.kube.get(kube::kNamespaces, "", ns);
  if (failed_with(object, Code::Forbidden) && !is_tenant) {
    static std::once_flag said;
    std::call_once(
        said, [] { log::warning("the backup-id annotation is off; to turn it on, let the operator get namespaces"); });
    object = Json::object();
  }
  RETURN_IF_ERROR(object);
  const std::string id = string_at(*object, {"metadata", "annotations", api::kBackupIdAnnotation});
  protocol::Location location{.key = backup::platform_key(backup_name)};
  location.store = TRY(during("the operator's --backup-store-secret",
                              options.store_secret.empty()
                                  ? store::Config{.provider = store::Provider::Folder, .endpoint = options.store_folder}
                                  : read_secret(context, {context.own_namespace, options.store_secret})
                                        .and_then(backup::read_platform_secret)));
  location.store.bucket = backup::platform_bucket(options.store_prefix, id.empty() ? ns : id);
  if (is_tenant) location.tenant = {.uid = string_at(*object, {"metadata", "uid"}), .was_given_bucket = !id.empty()};
  return location;
}

Result<protocol::Location> own_store(const Context& context, const BackupOptions& options, const std::string& ns,
                                     const api::Storage& storage) {
  const auto path = TRY(during(storage.field + ".path", store::parse_path(storage.path)));
  RETURN_IF_ERROR(during(storage.field + ".endpoint", check_store_endpoint(context, ns, storage.endpoint)));
  store::Config config{.provider = *store::parse_provider(storage.type),
                       .bucket = path.bucket,
                       .endpoint = storage.endpoint,
                       .region = storage.region,
                       .force_path_style = storage.force_path_style,
                       .server_side_encryption = storage.server_side_encryption,
                       .kms_key = storage.kms_key,
                       .role = storage.role,
                       // So that a role can trust one namespace, and not every tenant of this operator.
                       .external_id = "namespace:" + ns,
                       .custom_domain = storage.custom_domain};
  // The operator's identity may be the platform store's, and goes to no address that a tenant chose.
  const bool platform_bucket =
      options.has_platform_store() && lower_case(config.bucket).starts_with(options.store_prefix + "-");
  config.allow_ambient = options.allow_ambient_credentials && !platform_bucket && storage.endpoint.empty();
  if (!storage.secret.empty()) {
    if (ns == context.own_namespace && storage.secret == options.store_secret) {
      return fail(Code::Invalid,
                  storage.field + ": the platform store's Secret cannot be used for a path of one's own");
    }
    config.secret = TRY(read_secret(context, {ns, storage.secret}));
  }
  config.ca = TRY(get_ca(context.kube, ns, storage.ca_config_map, storage.ca_key));
  RETURN_IF_ERROR(store::read_credentials(config));
  return protocol::Location{.store = std::move(config), .key = path.key};
}

Result<etcd::Tls> client_tls(const Context& context, const Key& key) {
  auto secret = TRY(read_secret(context, key));
  const auto either = [&](const char* first, const char* second) {
    return secret[secret.contains(first) ? first : second];
  };
  etcd::Tls tls{either("etcd-client-ca.crt", "ca.crt"), either("etcd-client.crt", "tls.crt"),
                either("etcd-client.key", "tls.key")};
  if (!tls.ca.empty() && tls.certificate.empty() == tls.key.empty()) return tls;
  return fail(Code::Invalid,
              "Secret " + key.name +
                  " needs etcd-client-ca.crt, etcd-client.crt and etcd-client.key, or ca.crt, tls.crt and tls.key");
}

}  // namespace

Result<protocol::Location> locate(const Context& context, const BackupOptions& options, const std::string& ns,
                                  const api::Storage& storage, const std::string& backup_name,
                                  const std::string& encryption_secret) {
  auto location = storage.type.empty() ? platform_store(context, options, ns, backup_name)
                                       : own_store(context, options, ns, storage);
  if (location && ns != context.own_namespace) location->tenant.name = ns;
  if (!location || encryption_secret.empty()) return location;
  const auto secret = TRY(read_secret(context, {ns, encryption_secret}));
  location->keys = TRY(during("encryptionSecret " + encryption_secret, backup::read_keys(secret)));
  return location;
}

Result<protocol::Location> locate_backup(const Context& context, const BackupOptions& options, const Key& backup,
                                         const api::BackupSpec& spec) {
  auto location = TRY(locate(context, options, backup.ns, spec.storage, backup.name, spec.encryption_secret));
  location.is_series = spec.is_series();
  location.creates_bucket = spec.create_bucket || spec.storage.type.empty();
  return location;
}

Result<protocol::Location> locate_backup(const Context& context, const BackupOptions& options, const std::string& ns,
                                         const std::string& backup_name) {
  const auto object = TRY(awaited(context.kube.get(kBackups, ns, backup_name), "EtcdBackup " + backup_name));
  api::Findings findings;
  const api::BackupStatus status = api::read_backup_status(at(object, {"status"}));
  const api::BackupSpec spec = in_force(api::read_backup_spec(api::spec_of(object, findings), findings), status);
  if (!findings.errors.empty()) return fail(Code::NotReady, "EtcdBackup " + backup_name + " is not valid");
  auto location = locate_backup(context, options, {ns, backup_name}, spec);
  if (location) note_reported(*location, status);
  return location;
}

Result<protocol::Location> locate_source(const Context& context, const BackupOptions& options, const std::string& ns,
                                         const api::BackupSource& source, bool* is_missing) {
  if (source.backup.empty()) return locate(context, options, ns, source.storage, "", source.encryption_secret);
  const auto object = context.kube.get(kBackups, ns, source.backup);
  if (is_missing != nullptr) *is_missing = failed_with(object, Code::NotFound);
  if (!failed_with(object, Code::NotFound)) RETURN_IF_ERROR(object);
  // The platform store knows a backup by its name alone, so there the EtcdBackup may be long gone.
  if (!object && !options.has_platform_store())
    return fail(Code::NotReady, "waiting for EtcdBackup " + source.backup + " to exist");
  api::Findings findings;
  const api::BackupStatus status = object ? api::read_backup_status(at(*object, {"status"})) : api::BackupStatus{};
  const api::BackupSpec spec =
      object ? in_force(api::read_backup_spec(at(*object, {"spec"}), findings), status) : api::BackupSpec{};
  if (!findings.errors.empty()) return fail(Code::NotReady, "EtcdBackup " + source.backup + " is not valid");
  auto location = TRY(locate(context, options, ns, spec.storage, source.backup,
                             source.encryption_secret.empty() ? spec.encryption_secret : source.encryption_secret));
  if (!source.snapshot.empty()) return location.beside(source.snapshot);
  location.is_series = !object || spec.is_series();
  note_reported(location, status);
  return location;
}

Result<std::vector<etcd::Target>> members_to_back_up(const Context& context, const std::string& ns,
                                                     const api::BackupSpec& spec) {
  if (!spec.external.empty()) return external::healthy_members(context, {ns, spec.external});
  if (!spec.cluster.empty()) {
    auto members = ready_members(context.kube, {ns, spec.cluster});
    if (failed_with(members, Code::NotFound) || (members && members->empty()))
      return fail(Code::NotReady, "waiting for EtcdCluster " + spec.cluster + (members ? " to serve" : " to exist"));
    return members;
  }
  std::optional<etcd::Tls> tls;
  if (!spec.client_tls_secret.empty()) tls = TRY(client_tls(context, {ns, spec.client_tls_secret}));
  std::vector<etcd::Target> members;
  Error refusal;
  for (const std::string& url : spec.endpoints) {
    const api::Endpoint endpoint = *api::parse_endpoint(url, tls.has_value());
    if (endpoint.tls && !tls) return fail(Code::Invalid, "spec.clientTLSSecret: is required for " + url);
    // A Service's short name means the one in the EtcdBackup's namespace, wherever the operator runs.
    const bool is_short = endpoint.host.find_first_of(".:") == std::string::npos && endpoint.host != "localhost";
    const etcd::Target named{
        is_short && ns != context.own_namespace ? endpoint.host + "." + ns + ".svc" : endpoint.host, endpoint.port,
        endpoint.tls ? tls : std::nullopt};
    // One member that is down has no address, and must not stop the backup.
    if (const auto reached = within_reach(context, ns, named))
      members.append_range(*reached);
    else
      refusal = reached.error().during("spec.etcdEndpoints");
  }
  if (members.empty()) return fail(refusal);
  return members;
}

api::BackupSpec in_force(api::BackupSpec spec, const api::BackupStatus& status) {
  if (spec.encryption_secret.empty()) spec.encryption_secret = status.encryption.secret;
  return spec;
}

void note_reported(protocol::Location& location, const api::BackupStatus& status) {
  location.reported_timeline = status.change_log ? status.change_log->timeline : "";
  location.reported_revision = status.restorable_revision;
}

void check_path(const api::Storage& storage, bool may_be_folder, api::Findings& findings) {
  if (storage.path.empty()) return;
  if (const auto path = store::parse_path(storage.path); !path)
    findings.errors.push_back(storage.field + ".path: " + path.error().message);
  else if (path->key.ends_with('/') && !may_be_folder)
    findings.errors.push_back(storage.field + ".path: must name an object, so it cannot end with a slash");
}

}  // namespace etcdop::controller
