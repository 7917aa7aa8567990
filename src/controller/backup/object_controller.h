#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <stop_token>

#include "api/condition.h"
#include "api/reader.h"
#include "backup/task.h"
#include "base/json.h"
#include "controller/controller.h"
#include "controller/status_writer.h"
#include "kube/watcher.h"

// What the controllers of EtcdBackups, EtcdRestores and ExternalEtcds have in common.
namespace etcdop::controller {

// One object, during one reconcile.
class Subject {
 public:
  Subject(const Context& context, StatusWriter& writer, Json object, Json& status, std::stop_token stop);

  const Context& context;
  const Json object;
  const Key key;
  const std::string uid;
  // Starts as what is stored, and is kept between reconciles, so a status that cannot be written repeats no work.
  Json& status;
  // Requested when the spec is edited, the object is deleted or the operator stops.
  const std::stop_token stop;

  [[nodiscard]] bool may_act() const { return context.may_act() && !stop.stop_requested(); }
  // Sets Valid, and says whether it holds.
  bool validate(const api::Findings& findings);
  void set(const api::Condition& condition);
  // False if it should be tried again.
  bool publish();
  // Publishes a worker's progress, but not every second.
  backup::Reporter reporter();
  void announce(const std::string& reason, const std::string& message) const;
  void warn(const std::string& reason, const std::string& message) const;

 private:
  [[nodiscard]] kube::ObjectReference reference() const;

  StatusWriter& writer_;
  Json stored_;
  Time published_;
};

// The decisions about one object, and what they remember. It is made anew when the object's spec changes.
class Reconciler {
 public:
  virtual ~Reconciler() = default;
  // May take as long as a transfer does. Returns when to run again without being woken, if at all.
  virtual std::optional<Duration> reconcile(Subject& subject) = 0;
};

// Watches one kind, and gives each object's reconciles to a Reconciler of its own.
class ObjectController : public Controller {
 public:
  using MakeReconciler = std::function<std::unique_ptr<Reconciler>()>;

  ObjectController(Context context, kube::Resource resource, MakeReconciler make_reconciler);
  ~ObjectController() override;
  [[nodiscard]] bool ready() const override;

 private:
  // The first two belong to the watcher, under `mutex_`, and the rest to the object's reconcile.
  struct Entry {
    std::string watched;  // as inputs_of
    std::stop_source stop;
    std::string handled;
    std::string uid;
    Json status;
    std::unique_ptr<Reconciler> reconciler;
  };

  void note(const Key& key, std::string inputs);
  std::optional<Duration> reconcile(const Key& key);
  void recover_from(const Key& key, const Error& error);

  Context context_;
  kube::Resource resource_;
  MakeReconciler make_reconciler_;
  StatusWriter writer_;
  std::mutex mutex_;
  bool stopping_ = false;
  std::map<Key, Entry> entries_;
  std::optional<WorkQueue> queue_;
  std::vector<std::unique_ptr<kube::Watcher>> watchers_;
};

// A condition's reason for an error.
std::string reason_for(const Error& error);

}  // namespace etcdop::controller
