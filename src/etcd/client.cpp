#include "etcd/client.h"

#include <algorithm>
#include <format>

#include "api/releases.h"
#include "etcd/call.h"
#include "etcd/errors.h"
#include "etcd/etcd.pb.h"

// All that touches the generated messages is in this file, because they are slow to compile.
namespace etcdop::etcd {
namespace {

Member from_wire(const wire::Member& member) {
  return {.id = member.id(),
          .name = member.name(),
          .peer_urls = {member.peer_urls().begin(), member.peer_urls().end()},
          .client_urls = {member.client_urls().begin(), member.client_urls().end()},
          .is_learner = member.is_learner()};
}

std::string encode_member(MemberId id) {
  wire::MemberRequest request;
  request.set_id(id);
  return request.SerializeAsString();
}

std::string encode_lease(LeaseId id, bool with_keys = false) {
  wire::LeaseRequest request;
  request.set_with_keys(with_keys);
  request.set_id(id);
  return request.SerializeAsString();
}

std::string encode_login(const Login& login) {
  wire::LoginRequest request;
  request.set_user(login.user);
  request.set_password(login.password);
  return request.SerializeAsString();
}

std::string encode_role(const std::string& role) {
  wire::RoleRequest request;
  request.set_role(role);
  return request.SerializeAsString();
}

std::string encode_role_of(const std::string& user, const std::string& role) {
  wire::GrantRoleRequest request;
  request.set_user(user);
  request.set_role(role);
  return request.SerializeAsString();
}

std::vector<std::string> names_in(const wire::NamesResponse& response) {
  return {response.names().begin(), response.names().end()};
}

std::string encode_range(const KeyRange& keys, const ReadOptions& options = {}) {
  wire::RangeRequest request;
  request.set_key(keys.key);
  request.set_range_end(keys.end);
  request.set_limit(options.limit);
  request.set_revision(options.revision);
  request.set_serializable(options.serializable);
  request.set_keys_only(options.keys_only);
  request.set_count_only(options.count_only);
  return request.SerializeAsString();
}

Result<bool> offers(Call& call, api::Feature feature) {
  return call.ask<wire::StatusResponse>("Maintenance/Status").transform([&](const wire::StatusResponse& status) {
    return api::has(api::version_in(status.version()), feature);
  });
}

// Only root may ask for a hash. One of a future revision costs nothing, and etcd logs no refusal of it.
bool refuses_strangers(Call& call) {
  wire::HashRequest request;
  request.set_revision(INT64_MAX);
  const auto hash = call.run_anonymously(
      {.method = "Maintenance/HashKV", .request = request.SerializeAsString(), .receive = Call::ignore});
  return !hash && calls_for_login(hash.error());
}

Result<Health> check_health(Call& call, const Target& target) {
  const Exchange range{
      .method = "KV/Range", .request = encode_range({"health"}, {.count_only = true}), .receive = Call::ignore};
  // For each read under a certificate that names no user, etcd logs an error with a stack trace.
  if (target.login && target.tls && refuses_strangers(call)) {
    const auto as_root = call.run(range);
    if (as_root || !calls_for_login(as_root.error()))
      return as_root.transform([] { return Health{.auth_enabled = true}; });
  }
  const auto read = call.run_anonymously(range);
  if (!read) {
    if (calls_for_login(read.error())) return Health{.auth_enabled = true};
    return fail(read.error());
  }
  if (!target.login || !target.tls || target.tls->certificate.empty()) return Health{};

  // From 3.2 the name in our certificate may have let us in. A login as nobody tells, and costs no password hash.
  const auto probe = call.authenticate({});
  if (probe || says_auth_is_off(probe.error())) return Health{};
  if (!calls_for_login(probe.error())) return fail(probe.error());
  return offers(call, api::Feature::CommonNameAsUser).transform([](bool by_name) { return Health{by_name}; });
}

}  // namespace

void encode_operations(const std::vector<Operation>& operations, wire::TxnRequest& request) {
  for (const auto& [kind, keys, value, lease, nested] : operations) {
    auto& operation = *request.add_success();
    if (kind == Operation::Kind::Transaction) {
      encode_operations(nested, *operation.mutable_txn());
    } else if (kind == Operation::Kind::Delete) {
      operation.mutable_delete_range()->set_key(keys.key);
      operation.mutable_delete_range()->set_range_end(keys.end);
    } else {
      operation.mutable_put()->set_key(keys.key);
      operation.mutable_put()->set_value(value);
      operation.mutable_put()->set_lease(lease);
    }
  }
}

KeyValue item_of(const wire::KeyValue& item) {
  return {.key = item.key(),
          .value = item.value(),
          .create_revision = item.create_revision(),
          .mod_revision = item.mod_revision(),
          .version = item.version(),
          .lease = item.lease()};
}

Result<std::string> Call::authenticate(const Login& login) {
  wire::AuthenticateResponse response;
  RETURN_IF_ERROR(run_anonymously(unary("Auth/Authenticate", encode_login(login), response)));
  return response.token();
}

Result<Status> Client::status() const {
  const auto response = TRY(Call(*this).ask<wire::StatusResponse>("Maintenance/Status"));
  return Status{.cluster_id = response.header().cluster_id(),
                .member_id = response.header().member_id(),
                .leader = response.leader(),
                .version = response.version(),
                .term = response.raft_term(),
                .index = response.raft_index(),
                .applied_index = response.raft_applied_index(),
                .is_learner = response.is_learner(),
                .db_size = response.db_size(),
                .db_size_in_use = response.db_size_in_use(),
                .revision = response.header().revision(),
                .errors = {response.errors().begin(), response.errors().end()},
                .storage_version = response.storage_version(),
                .downgrade_target = response.downgrade().target()};
}

Result<Health> Client::health() const {
  Call call(*this);
  return check_health(call, target_);
}

Result<Membership> Client::members() const {
  const auto response = TRY(Call(*this).ask<wire::MemberListResponse>("Cluster/MemberList"));
  Membership membership{.cluster_id = response.header().cluster_id()};
  for (const auto& member : response.members()) membership.members.push_back(from_wire(member));
  return membership;
}

Result<Member> Client::add_member(const std::string& peer_url, Role role) const {
  Call call(*this);
  if (role == Role::Learner) {
    if (!TRY(offers(call, api::Feature::Learners))) return fail(Code::Unsupported, "this etcd is too old for learners");
  }
  wire::MemberAddRequest request;
  request.add_peer_urls(peer_url);
  request.set_is_learner(role == Role::Learner);
  const auto response = TRY(call.ask<wire::MemberAddResponse>("Cluster/MemberAdd", request.SerializeAsString()));
  return from_wire(response.member());
}

Result<> Client::remove_member(MemberId id) const {
  return Call(*this).tell("Cluster/MemberRemove", encode_member(id));
}

Result<> Client::promote_member(MemberId id) const {
  return Call(*this).tell("Cluster/MemberPromote", encode_member(id));
}

Result<> Client::update_member(MemberId id, const std::string& peer_url) const {
  wire::MemberRequest request;
  request.set_id(id);
  request.add_peer_urls(peer_url);
  return Call(*this).tell("Cluster/MemberUpdate", request.SerializeAsString());
}

Result<> Client::move_leader(MemberId replacement) const {
  return Call(*this).tell("Maintenance/MoveLeader", encode_member(replacement));
}

Result<> Client::enable_downgrade(int minor) const {
  constexpr int kValidate = 0;
  constexpr int kEnable = 1;
  Call call(*this);
  wire::DowngradeRequest request;
  request.set_version(api::minor_text(minor));
  for (const int action : {kValidate, kEnable}) {
    request.set_action(action);
    RETURN_IF_ERROR(call.tell("Maintenance/Downgrade", request.SerializeAsString()));
  }
  return {};
}

Result<> Client::cancel_downgrade() const {
  constexpr int kCancel = 2;
  wire::DowngradeRequest request;
  request.set_action(kCancel);
  return Call(*this).tell("Maintenance/Downgrade", request.SerializeAsString());
}

Result<> Client::defragment() const { return Call(*this).tell("Maintenance/Defragment"); }

Result<std::vector<Alarm>> Client::alarms() const {
  const auto response = TRY(Call(*this).ask<wire::AlarmResponse>("Maintenance/Alarm"));
  std::vector<Alarm> alarms;
  for (const auto& alarm : response.alarms())
    alarms.push_back({alarm.member(), static_cast<Alarm::Kind>(alarm.kind())});
  return alarms;
}

Result<> Client::disarm(const Alarm& alarm) const {
  constexpr int kDeactivate = 2;
  wire::AlarmRequest request;
  request.set_action(kDeactivate);
  request.set_member(alarm.member);
  request.set_kind(static_cast<int>(alarm.kind));
  return Call(*this).tell("Maintenance/Alarm", request.SerializeAsString());
}

Result<Hash> Client::hash(std::int64_t revision) const {
  wire::HashRequest request;
  request.set_revision(revision);
  const auto response = TRY(Call(*this).ask<wire::HashResponse>("Maintenance/HashKV", request.SerializeAsString()));
  return Hash{response.hash(), revision != 0 ? revision : response.header().revision(), response.compact_revision()};
}

Result<std::int64_t> Client::put(const std::string& key, const std::string& value, LeaseId lease) const {
  wire::PutRequest request;
  request.set_key(key);
  request.set_value(value);
  request.set_lease(lease);
  return TRY(Call(*this).ask<wire::Response>("KV/Put", request.SerializeAsString())).header().revision();
}

Result<Page> Client::range(const KeyRange& keys, const ReadOptions& options) const {
  const auto response = TRY(Call(*this).ask<wire::RangeResponse>("KV/Range", encode_range(keys, options)));
  Page page{.revision = response.header().revision(), .more = response.more(), .count = response.count()};
  for (const auto& item : response.kvs()) page.items.push_back(item_of(item));
  return page;
}

Result<std::int64_t> Client::erase(const KeyRange& keys) const {
  return TRY(Call(*this).ask<wire::DeleteRangeResponse>("KV/DeleteRange", encode_range(keys))).deleted();
}

Result<std::int64_t> Client::commit(const std::vector<Operation>& operations, const std::vector<Guard>& guards) const {
  constexpr int kModRevision = 2;
  wire::TxnRequest request;
  for (const auto& [key, kind, revision] : guards) {
    auto& compare = *request.add_compare();
    compare.set_result(static_cast<int>(kind));
    compare.set_target(kModRevision);
    compare.set_key(key);
    compare.set_mod_revision(revision);
  }
  encode_operations(operations, request);
  const auto response = TRY(Call(*this).ask<wire::TxnResponse>("KV/Txn", request.SerializeAsString()));
  if (!response.succeeded()) return fail(Code::Conflict, "a key has changed meanwhile");
  return response.header().revision();
}

Result<> Client::compact(std::int64_t revision) const {
  wire::CompactionRequest request;
  request.set_revision(revision);
  request.set_physical(true);
  return Call(*this).tell("KV/Compact", request.SerializeAsString());
}

Result<LeaseId> Client::grant_lease(std::chrono::seconds time_to_live, LeaseId id) const {
  wire::LeaseGrantRequest request;
  request.set_ttl(time_to_live.count());
  request.set_id(id);
  return TRY(Call(*this).ask<wire::LeaseGrantResponse>("Lease/LeaseGrant", request.SerializeAsString())).id();
}

Result<> Client::revoke_lease(LeaseId id) const { return Call(*this).tell("Lease/LeaseRevoke", encode_lease(id)); }

Result<std::chrono::seconds> Client::lease_lifetime(LeaseId id) const {
  const auto response = Call(*this).ask<wire::LeaseResponse>("Lease/LeaseTimeToLive", encode_lease(id));
  if (failed_with(response, Code::NotFound)) return 0s;  // as 3.1 says it
  RETURN_IF_ERROR(response);
  return std::chrono::seconds(response->granted_ttl());
}

Result<bool> Client::lease_has_keys(LeaseId id) const {
  return TRY(Call(*this).ask<wire::LeaseResponse>("Lease/LeaseTimeToLive", encode_lease(id, true))).keys_size() > 0;
}

Result<std::vector<LeaseId>> Client::leases() const {
  const auto response = TRY(Call(*this).ask<wire::LeaseListResponse>("Lease/LeaseLeases"));
  std::vector<LeaseId> ids;
  for (const auto& lease : response.leases()) ids.push_back(lease.id());
  return ids;
}

Result<> Client::snapshot(const std::function<Result<>(std::string_view bytes)>& receive, Duration stall_timeout,
                          const std::stop_token& stop) const {
  const auto unwrap = [&](const std::string& bytes) -> Result<> {
    wire::SnapshotResponse response;
    RETURN_IF_ERROR(Call::decode(bytes, response));
    return receive(response.blob());
  };
  return Call(Client(connections_, target_, stall_timeout))
      .run({.method = "Maintenance/Snapshot",
            .receive = unwrap,
            .is_stream = true,
            .stall_timeout = stall_timeout,
            .stop = stop});
}

Result<> Client::check_login() const {
  Call call(*this);
  // 3.1 checks passwords even while auth is off.
  const auto health = TRY(check_health(call, target_));
  return health.auth_enabled ? call.log_in() : Result<>();
}

Result<> Client::log_in_through(const Client& voter) const {
  if (!target_.login) return fail(Code::Unauthenticated, "etcd's auth is on, and we have no login");
  return Call(voter).authenticate(*target_.login).transform([&](std::string token) {
    connections_->get(target_)->set_token(std::move(token));
  });
}

Result<bool> Client::accepts(const Login& login) const {
  const auto token = Call(*this).authenticate(login);
  if (!token && token.error().code != Code::Unauthenticated) return fail(token.error());
  return token.has_value();
}

Result<std::vector<std::string>> Client::users() const {
  return Call(*this).ask<wire::NamesResponse>("Auth/UserList").transform(names_in);
}

Result<std::vector<std::string>> Client::roles() const {
  return Call(*this).ask<wire::NamesResponse>("Auth/RoleList").transform(names_in);
}

Result<std::vector<std::string>> Client::roles_of(const std::string& user) const {
  return Call(*this).ask<wire::NamesResponse>("Auth/UserGet", encode_login({user})).transform(names_in);
}

Result<std::vector<std::pair<KeyRange, Permission>>> Client::permissions_of(const std::string& role) const {
  const auto response = TRY(Call(*this).ask<wire::RoleResponse>("Auth/RoleGet", encode_role(role)));
  std::vector<std::pair<KeyRange, Permission>> permissions;
  for (const auto& one : response.permissions())
    permissions.emplace_back(KeyRange{one.key(), one.range_end()}, static_cast<Permission>(one.type()));
  return permissions;
}

Result<std::uint64_t> Client::auth_revision() const {
  return TRY(Call(*this).ask<wire::AuthStatusResponse>("Auth/AuthStatus")).revision();
}

Result<> Client::enable_auth() const { return Call(*this).tell("Auth/AuthEnable"); }

Result<> Client::disable_auth() const { return Call(*this).tell("Auth/AuthDisable"); }

Result<> Client::add_user(const Login& login) const { return Call(*this).tell("Auth/UserAdd", encode_login(login)); }

Result<> Client::change_password(const Login& login) const {
  return Call(*this).tell("Auth/UserChangePassword", encode_login(login));
}

Result<> Client::set_password_hash(const std::string& user, const std::string& base64) const {
  wire::LoginRequest request;
  request.set_user(user);
  request.set_hashed_password(base64);
  return Call(*this).tell("Auth/UserChangePassword", request.SerializeAsString());
}

Result<> Client::add_role(const std::string& role) const { return Call(*this).tell("Auth/RoleAdd", encode_role(role)); }

Result<> Client::grant_role(const std::string& user, const std::string& role) const {
  return Call(*this).tell("Auth/UserGrantRole", encode_role_of(user, role));
}

Result<> Client::grant_permission(const std::string& role, const KeyRange& keys, Permission permission) const {
  wire::RoleRequest request;
  request.set_role(role);
  request.mutable_permission()->set_type(static_cast<int>(permission));
  request.mutable_permission()->set_key(keys.key);
  request.mutable_permission()->set_range_end(keys.end);
  return Call(*this).tell("Auth/RoleGrantPermission", request.SerializeAsString());
}

Result<> Client::remove_user(const std::string& user) const {
  return Call(*this).tell("Auth/UserDelete", encode_login({user}));
}

Result<> Client::remove_role(const std::string& role) const {
  return Call(*this).tell("Auth/RoleDelete", encode_role(role));
}

Result<> Client::revoke_role(const std::string& user, const std::string& role) const {
  return Call(*this).tell("Auth/UserRevokeRole", encode_role_of(user, role));
}

Result<> Client::revoke_permission(const std::string& role, const KeyRange& keys) const {
  wire::RevokePermissionRequest request;
  request.set_role(role);
  request.set_key(keys.key);
  request.set_range_end(keys.end);
  return Call(*this).tell("Auth/RoleRevokePermission", request.SerializeAsString());
}

Pool::Pool(std::size_t capacity, int largest_message)
    : connections_(std::make_shared<ConnectionCache>(capacity, largest_message)) {}

Client Pool::client(Target target, Duration timeout) const { return {connections_, std::move(target), timeout}; }

std::size_t Pool::size() const { return connections_->size(); }

}  // namespace etcdop::etcd
