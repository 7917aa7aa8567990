#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "api/backup.h"
#include "backup/streams.h"
#include "etcd/types.h"

// What the operator asks of etcd-backup-worker, and what it hears back: one line of JSON each.
// The two come from one image, so this is no stored format.
namespace etcdop::backup {

struct Location {
  store::Config store;
  std::string key;  // of one object, or of a series
  bool is_series = false;
  Keys keys;  // empty means no encryption
  // The bucket is made on first use, so until then it counts as holding nothing.
  bool creates_bucket = false;
};

// A state in a backup's history. At most one of the two is set; neither means the latest.
struct Point {
  std::optional<std::int64_t> revision;
  std::optional<Time> time;
};

// A founder's launcher.
struct Receiver {
  std::string name;
  std::string address;
  int port = 0;
  std::string fingerprint;
};

// How a survivor's launcher is asked for its database file.
struct Handover {
  int port = 0;
  std::string token;
  std::string certificate;
  std::string key;
};

struct Task {
  enum class Kind {
    Survey,   // finds the latest state that can be restored, by names and labels alone
    Backup,   // stores a snapshot, proves it and prunes
    Inspect,  // finds or makes one object with a whole snapshot of `point`, and reads it through
    Deliver,  // streams a backup to founders
    Rescue,   // stores the data of the one of `members`, which has no quorum
  };
  Kind kind = Kind::Survey;
  Location location;

  // For Backup.
  std::vector<etcd::Target> members;
  std::string owner;
  bool needs_quorum = true;
  bool restore_pending = false;

  bool compress = false;
  bool verify = false;
  api::Retention retention;

  // For Inspect.
  Point point;
  bool settle_for_last_good = false;  // where the change log is damaged, stop there instead of failing

  // For Deliver.
  std::string sha256;
  std::vector<Receiver> receivers;
  // For Rescue. Without it, etcd is asked.
  std::optional<Handover> handover;
};

struct Outcome {
  std::string key;        // empty if a Survey found nothing
  std::int64_t size = 0;  // as stored
  std::string sha256;     // of the plain snapshot
  std::int64_t revision = 0;
  std::string etcd_version;
  std::string cluster_id;      // of the source, as in Origin; empty for another tool's snapshot
  std::optional<Time> time;    // unknown for a single object
  std::optional<Time> oldest;  // in the series
  Duration duration{};
  std::string damage;  // why an Inspect settled for an earlier point
  // Neither undoes a Backup.
  std::string verify_problem;
  std::string prune_problem;
};

struct Progress {
  std::string phase;  // CamelCase
  std::int64_t bytes = 0;
  std::int64_t total = 0;  // 0 if unknown
};
using Reporter = std::function<void(const Progress&)>;

std::string encode(const Task& task);
Result<Task> decode_task(std::string_view line);

std::string encode(const Progress& progress);
std::string encode(const Result<Outcome>& outcome);
// Hands a line of progress to `report`, and returns nothing for it.
std::optional<Result<Outcome>> decode_answer(std::string_view line, const Reporter& report);

}  // namespace etcdop::backup
