#pragma once

#include "plan/backup/plan.h"

// What a worker's results do to an EtcdBackup's status.
namespace etcdop::plan::backup {

// So that damage shows within five minutes.
inline constexpr Duration kCheckInterval = 4min;

// For a snapshot that has been stored, or with no `sha256` only found.
void note_last_snapshot(const protocol::Outcome& snapshot, const std::string& bucket, api::BackupStatus& status);
// The same at the end of its run, with the conditions and events of that.
void note_snapshot(const api::BackupSpec& spec, const protocol::Outcome& snapshot, const std::string& bucket,
                   Plan& plan);
// Sets Restorable after a look at the store. Says whether a new snapshot would repair what was found.
bool note_check(const Result<>& found, Time now, Plan& plan);
// Nothing is being shipped.
void note_interruption(const Observed& observed, Reason reason, const std::string& message, Time now, Plan& plan);

}  // namespace etcdop::plan::backup
