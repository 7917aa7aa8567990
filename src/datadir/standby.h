#pragma once

#include <chrono>
#include <string>

#include "datadir/database.h"

// How a standby's database differs from its source's, so that no client can write and no lease expires:
//
//   - Auth is on, and root has a password that only the operator knows. Another user with that password can only read.
//   - The source's accounts are kept as the password hash of a third user. That is the one thing that etcd's API stores
//     without logging it or taking a revision. So they are replicated, and always go with the data.
//   - Each lease lives 50 years longer than in the source.
namespace etcdop::datadir {

inline constexpr char kReaderUser[] = "reader";
inline constexpr char kAccountsUser[] = "source-accounts";
// A role of this name, followed by `Accounts::state`, says which accounts those are.
inline constexpr std::string_view kAccountsRolePrefix = "source-accounts/";

std::chrono::seconds standby_lifetime(std::chrono::seconds in_source);

Result<bool> is_standby(const Database& database);
// `root_hash` is the bcrypt hash of the operator's password.
Result<> make_standby(Database& database, std::string_view root_hash);
// Gives it back its source's accounts and lifetimes. Does nothing to a database that is no standby's.
Result<> end_standby(Database& database);
// The same in one transaction with a jump to `first_revision`, at which its history is then compacted. Root keeps the
// operator's password, for the operator to change.
Result<> promote(Database& database, std::int64_t first_revision);

struct Position {
  std::int64_t revision = 0;
  std::uint64_t raft_index = 0;
  std::uint64_t hash = 0;  // of the revision, and of the leases and accounts that a promotion gives it
};
Result<Position> position_of(const Database& database);

}  // namespace etcdop::datadir
