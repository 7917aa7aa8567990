#pragma once

#include "backup/scratch_link.h"
#include "backup/segment.h"
#include "backup/worker/key_stream.h"
#include "backup/worker/work.h"

namespace etcdop::backup {

// The scratch etcd of one job: in a pod if the task has those, and otherwise beside the worker.
class Scratch {
 public:
  Scratch(const Work& work, api::Phase phase) : work_(work), phase_(phase) {}
  Scratch(const Scratch&) = delete;
  ~Scratch() { disconnect(); }

  // Gets room for a database, and for replaying segments that take `log_bytes` in the store. It comes before the rest.
  Result<> prepare(std::int64_t database_bytes, std::int64_t log_bytes = 0);
  // Fetches the object `key`, as `fetch` does. Unsupported if it is of an etcd that is newer than ours.
  Result<Outcome> load(const std::string& key);
  Result<> save(const Source& snapshot) { return link_->save(snapshot); }
  // These two return the revision that etcd is at.
  Result<std::int64_t> start(int minor);
  Result<std::int64_t> replay(const Segment& segment);
  Result<api::Verification> count_keys();
  Result<std::string> hash_keys();
  // Keeps this etcd for reading, while another is loaded.
  Result<> set_aside() { return without_value(ask(verb::kSetAside)); }
  KeyStream keys(etcd::KeyRange range, bool set_aside = false);
  // What the snapshot has for the leases of the keys that have been read.
  [[nodiscard]] const Lifetimes& lifetimes() const { return lifetimes_; }
  Result<> add_to_answer(std::string_view lines) { return without_value(ask(verb::kAnswer, lines)); }
  // Stops etcd, and gives a snapshot of its data.
  Result<Source> finish();

 private:
  Result<Outcome> ask(const char* verb, std::string_view argument = "");
  void disconnect();

  const Work& work_;
  const api::Phase phase_;
  std::int64_t room_ = 0;
  std::optional<ScratchLink> link_;
  Lifetimes lifetimes_;
};

}  // namespace etcdop::backup
