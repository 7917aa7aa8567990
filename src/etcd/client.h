#pragma once

#include <cstddef>
#include <functional>
#include <limits>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/time.h"
#include "etcd/types.h"

namespace etcdop::etcd {

class ConnectionCache;

// Calls to one member of etcd. Cheap to make and to copy, and safe to share between threads.
//
// Each call ends within the timeout, logging in included. Failures:
//   Unavailable      no connection or no answer; a change may have been made all the same
//   NotReady         refused for now, such as "unhealthy cluster" or a learner that has not caught up
//   Unauthenticated  the login was refused, or one is needed
//   Forbidden        the user lacks a right
//   Unsupported      too old a version, or a call that a learner does not serve
//   Expired          the revision has been compacted
//   NotFound, AlreadyExists   of a member, peer URL, lease, user or role
class Client {
 public:
  [[nodiscard]] const Target& target() const { return target_; }

  // Needs no quorum, but with auth on, current releases need a login for it, which does.
  [[nodiscard]] Result<Status> status() const;
  // A linearizable read, which needs no login: etcd checks rights only once the quorum has answered.
  [[nodiscard]] Result<Health> health() const;
  [[nodiscard]] Result<Versions> versions() const;

  // This member's own view, which needs no quorum. After `health` it holds every change made before that call.
  [[nodiscard]] Result<Membership> members() const;
  // Before 3.4, which would silently add a voter, a learner is Unsupported.
  [[nodiscard]] Result<Member> add_member(const std::string& peer_url, Role role) const;
  [[nodiscard]] Result<> remove_member(MemberId id) const;
  // Conflict if the member is a voter already.
  [[nodiscard]] Result<> promote_member(MemberId id) const;
  [[nodiscard]] Result<> update_member(MemberId id, const std::string& peer_url) const;
  // From 3.3. NotReady unless the target is the leader.
  [[nodiscard]] Result<> move_leader(MemberId replacement) const;

  // Has etcd validate the downgrade, and then lower the cluster's version to `minor`.
  [[nodiscard]] Result<> enable_downgrade(int minor) const;
  [[nodiscard]] Result<> cancel_downgrade() const;

  // Rewrites this member's database file, and serves nothing meanwhile. It goes on after a timeout.
  [[nodiscard]] Result<> defragment() const;
  // The whole cluster's. It needs a quorum, and costs an entry in the log.
  [[nodiscard]] Result<std::vector<Alarm>> alarms() const;
  [[nodiscard]] Result<> disarm(const Alarm& alarm) const;
  // From 3.3. Reads this member's whole history up to `revision`, where 0 means the newest.
  [[nodiscard]] Result<Hash> hash(std::int64_t revision) const;
  [[nodiscard]] Result<Gauges> gauges() const;

  // Returns the write's revision.
  [[nodiscard]] Result<std::int64_t> put(const std::string& key, const std::string& value, LeaseId lease = 0) const;
  [[nodiscard]] Result<Page> range(const KeyRange& keys, const ReadOptions& options = {}) const;
  // Returns how many keys were deleted.
  [[nodiscard]] Result<std::int64_t> erase(const KeyRange& keys) const;
  // One transaction. Returns the revision after it. Conflict unless all `guards` hold.
  [[nodiscard]] Result<std::int64_t> commit(const std::vector<Operation>& operations,
                                            const std::vector<Guard>& guards = {}) const;
  // Has the only member of a cluster apply these transactions in order, as root, before any later call. It goes to the
  // peer port, since the client API keeps no order between calls that overlap. Nothing says whether one has failed.
  [[nodiscard]] Result<> propose(int peer_port, const std::vector<std::vector<Operation>>& transactions) const;
  // Returns once this member has dropped the history.
  [[nodiscard]] Result<> compact(std::int64_t revision) const;
  // With `id` 0, etcd chooses one.
  [[nodiscard]] Result<LeaseId> grant_lease(std::chrono::seconds time_to_live, LeaseId id = 0) const;
  [[nodiscard]] Result<> revoke_lease(LeaseId id) const;
  // The time to live that the lease was granted with, or zero if it is gone.
  [[nodiscard]] Result<std::chrono::seconds> lease_lifetime(LeaseId id) const;
  [[nodiscard]] Result<bool> lease_has_keys(LeaseId id) const;
  // All that this member knows of, from 3.3 on.
  [[nodiscard]] Result<std::vector<LeaseId>> leases() const;
  // Whether it serves the v2 API and has keys there, which no snapshot holds.
  [[nodiscard]] Result<bool> has_v2_keys() const;

  // Streams the database and its SHA-256 trailer, unchecked. An error from `receive` ends the stream and is returned.
  // It may take any time, but fails when etcd sends nothing for `stall_timeout`.
  [[nodiscard]] Result<> snapshot(const std::function<Result<>(std::string_view bytes)>& receive,
                                  Duration stall_timeout, const std::stop_token& stop = {}) const;
  // Streams changes from `revision` on (0 means from now) until `stop` is requested, which is success.
  // It fails when the member loses its leader or stops answering.
  [[nodiscard]] Result<> watch(const KeyRange& keys, std::int64_t revision,
                               const std::function<Result<>(const ChangeBatch&)>& receive, const std::stop_token& stop,
                               Duration gather = 0s) const;

  // Whether etcd accepts the target's login. Succeeds while auth is off.
  [[nodiscard]] Result<> check_login() const;
  // A learner lets nobody log in, but honours a token from a voter. This gets one for the calls that follow.
  [[nodiscard]] Result<> log_in_through(const Client& voter) const;
  // Whether this member, by its own data, accepts the password.
  [[nodiscard]] Result<bool> accepts(const Login& login) const;
  [[nodiscard]] Result<std::vector<std::string>> users() const;
  [[nodiscard]] Result<std::vector<std::string>> roles() const;
  [[nodiscard]] Result<std::vector<std::string>> roles_of(const std::string& user) const;
  [[nodiscard]] Result<std::vector<std::pair<KeyRange, Permission>>> permissions_of(const std::string& role) const;
  // From 3.5. It rises with each change of a user or a role.
  [[nodiscard]] Result<std::uint64_t> auth_revision() const;
  [[nodiscard]] Result<> enable_auth() const;
  [[nodiscard]] Result<> disable_auth() const;
  [[nodiscard]] Result<> add_user(const Login& login) const;
  [[nodiscard]] Result<> change_password(const Login& login) const;
  // From 3.5. etcd stores the bytes as they are.
  [[nodiscard]] Result<> set_password_hash(const std::string& user, const std::string& base64) const;
  [[nodiscard]] Result<> add_role(const std::string& role) const;
  [[nodiscard]] Result<> grant_role(const std::string& user, const std::string& role) const;
  [[nodiscard]] Result<> grant_permission(const std::string& role, const KeyRange& keys, Permission permission) const;
  [[nodiscard]] Result<> remove_user(const std::string& user) const;
  [[nodiscard]] Result<> remove_role(const std::string& role) const;
  [[nodiscard]] Result<> revoke_role(const std::string& user, const std::string& role) const;
  [[nodiscard]] Result<> revoke_permission(const std::string& role, const KeyRange& keys) const;

 private:
  friend class Pool;
  friend class Call;

  Client(std::shared_ptr<ConnectionCache> connections, Target target, Duration timeout)
      : connections_(std::move(connections)), target_(std::move(target)), timeout_(timeout) {}

  [[nodiscard]] Result<> watch_once(const KeyRange& keys, std::int64_t revision, bool in_fragments,
                                    const std::function<Result<>(const ChangeBatch&)>& receive,
                                    const std::stop_token& stop, Duration gather) const;

  std::shared_ptr<ConnectionCache> connections_;
  Target target_;
  Duration timeout_;
};

// Keeps the connections and login tokens of the targets used last. Safe to share between threads.
// A connection that failed is dropped, so a member is seen as soon as it is up. Proxies are never used.
class Pool {
 public:
  explicit Pool(std::size_t capacity = 64, int largest_message = std::numeric_limits<int>::max());

  // Dials nothing yet. The client may outlive the pool.
  [[nodiscard]] Client client(Target target, Duration timeout = 5s) const;
  // How many connections are kept now.
  [[nodiscard]] std::size_t size() const;

 private:
  std::shared_ptr<ConnectionCache> connections_;
};

}  // namespace etcdop::etcd
