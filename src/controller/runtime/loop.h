#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>

#include "base/json.h"
#include "controller/runtime/controller.h"
#include "controller/runtime/status_writer.h"
#include "plan/model/action.h"

// What the controllers of all kinds run on.
namespace etcdop::controller {

class Loop;

// One object, as its Reconciler reads it and reports on it.
class Subject {
 public:
  Subject(Loop& loop, Key key, std::string identity, std::stop_token stop);

  const Context& context;
  const Key key;
  // Requested when the object's identity changes, it is deleted, or the operator stops.
  const std::stop_token stop;

  [[nodiscard]] bool may_act() const { return context.may_act() && !stop.stop_requested(); }
  // From any thread.
  void wake() const;

  // Each reconcile starts with one of these two. The first fails if the watch has yet to catch up.
  Result<Json> read();
  void use(std::string uid, std::int64_t generation, Json status);

  [[nodiscard]] const std::string& uid() const { return object_.uid; }
  [[nodiscard]] const Json& stored_status() const { return stored_; }
  [[nodiscard]] bool would_change(const Json& status) const;
  Result<> publish(const Json& status);

  void emit(const plan::Event& event) const;
  // Emits those that the last call did not have.
  void notify(const std::vector<plan::Event>& notices);

 private:
  friend class Loop;

  Loop& loop_;
  const std::string identity_;
  StatusWriter::Object object_;
  Json stored_;
  std::vector<plan::Event> notices_;
};

// Observes, plans and acts for one object, and keeps what is remembered of it.
class Reconciler {
 public:
  virtual ~Reconciler() = default;
  // May take as long as a transfer does. Returns when to run again without being woken, if at all.
  virtual std::optional<Duration> reconcile() = 0;
  // The object has gone, or has another identity.
  virtual void let_go() {}
  // A reconcile has thrown, and these are the object's conditions now.
  virtual void broken(const api::Conditions& /*conditions*/) {}
};

// Runs the reconciles of one kind. An exception ends only that reconcile, and shows in that object's status.
class Loop {
 public:
  struct Kind {
    kube::Resource resource;
    std::string name;
    std::size_t most_threads = 0;
    std::function<std::unique_ptr<Reconciler>(Subject&)> make_reconciler;
  };

  Loop(Context context, Kind kind);
  ~Loop() { stop(); }

  const Context context;

  // Another `identity` cancels a reconcile, and gets a new Reconciler. An empty one means that the object is gone.
  // Says whether it has changed.
  bool note(const Key& key, const std::string& identity);
  void wake(const Key& key, Duration delay = {});
  // Waits for the reconciles under way, and starts no more.
  void stop();

 private:
  friend class Subject;

  // The first two are under `mutex_`, and the rest belong to the object's reconcile.
  struct Entry {
    std::string identity;
    std::stop_source stop;
    std::unique_ptr<Subject> subject;
    std::unique_ptr<Reconciler> reconciler;
  };

  std::optional<Duration> reconcile(const Key& key);
  void report_internal_error(const Key& key, const Error& error);

  Kind kind_;
  StatusWriter writer_;
  std::mutex mutex_;
  bool stopping_ = false;
  std::map<Key, Entry> entries_;
  std::optional<WorkQueue> queue_;
};

// For a kind that needs no cache. An edit of an object's spec gives it another identity.
std::unique_ptr<Controller> start_watching(Context context, const Loop::Kind& kind);

}  // namespace etcdop::controller
