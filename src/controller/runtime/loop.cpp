#include "controller/runtime/loop.h"

#include <list>

#include "base/log.h"
#include "controller/runtime/metrics.h"

namespace etcdop::controller {
namespace {

constexpr Metrics::Name kErrors{"etcd_operator_internal_errors_total", "Reconciles that a fault in the operator ended"};

// Generation will not do: under the legacy operator's CRDs each status write raises it.
std::string identity_of(const Json& object) {
  Json written = object;  // the spec, and any field that was meant for it
  for (const char* key : {"apiVersion", "kind", "metadata", "status"}) written.erase(key);
  return to_text({at(object, {"metadata", "uid"}), written, at(object, {"metadata", "deletionTimestamp"}),
                  at(object, {"metadata", "annotations", api::kApproveAnnotation})});
}

class WatchingController : public Controller {
 public:
  WatchingController(Context context, const Loop::Kind& kind) : loop_(std::move(context), kind) {
    const auto note = [this](const Key& key, const std::string& identity) {
      if (loop_.note(key, identity)) loop_.wake(key);
    };
    const kube::Watcher::Handlers handlers{
        .changed = [note](const Json& object) { note(key_of(object), identity_of(object)); },
        .deleted = [note](const std::string& ns, const std::string& name, const std::string&) { note({ns, name}, ""); },
        .failed =
            [plural = kind.resource.plural, said = false](const Error& error) mutable {
              if ((error.code != Code::NotFound && error.code != Code::Forbidden) || std::exchange(said, true)) return;
              log::warning(std::string(plural) + " are off until their CRD exists and may be watched",
                           {{"error", error.message}});
            }};
    for (const std::string& ns : loop_.context.namespaces)
      watchers_.emplace_back(loop_.context.kube, loop_.context.watching(kind.resource, ns), handlers);
  }

  [[nodiscard]] bool ready() const override { return std::ranges::all_of(watchers_, &kube::Watcher::has_synced); }

 private:
  Loop loop_;
  std::list<kube::Watcher> watchers_;
};

}  // namespace

Subject::Subject(Loop& loop, Key key, std::string identity, std::stop_token stop)
    : context(loop.context), key(std::move(key)), stop(std::move(stop)), loop_(loop), identity_(std::move(identity)) {}

void Subject::wake() const { loop_.wake(key); }

Result<Json> Subject::read() {
  auto object = TRY(context.kube.get(loop_.kind_.resource, key.ns, key.name));
  use(string_at(object, {"metadata", "uid"}), integer_at(object, {"metadata", "generation"}), at(object, {"status"}));
  if (identity_of(object) != identity_) return fail(Code::Conflict, "the object has been edited");
  return object;
}

void Subject::use(std::string uid, std::int64_t generation, Json status) {
  object_ = {key, std::move(uid), generation};
  stored_ = std::move(status);
}

bool Subject::would_change(const Json& status) const { return loop_.writer_.differs(object_, stored_, status); }

Result<> Subject::publish(const Json& status) {
  if (!context.may_act()) return {};
  auto written = loop_.writer_.write(object_, stored_, status);
  if (!written && written.error().code != Code::NotFound && may_act())
    log::warning("cannot write a status", {{"object", key.text()}, {"error", written.error().message}});
  return written;
}

void Subject::emit(const plan::Event& event) const {
  kube::ObjectReference object{api::kApiVersion, loop_.kind_.name, key.ns, key.name, uid()};
  if (event.warning) {
    log::warning(event.message, {{"object", key.text()}, {"reason", event.reason}});
    context.events.warning(std::move(object), event.reason, event.message);
  } else {
    log::info(event.message, {{"object", key.text()}, {"reason", event.reason}});
    context.events.normal(std::move(object), event.reason, event.message);
  }
}

void Subject::notify(const std::vector<plan::Event>& notices) {
  for (const plan::Event& notice : notices)
    if (!std::ranges::contains(notices_, notice)) emit(notice);
  notices_ = notices;
}

Loop::Loop(Context context, Kind kind)
    : context(std::move(context)), kind_(std::move(kind)), writer_(this->context.kube, kind_.resource) {
  // From zero, so that Prometheus sees the first error as an increase.
  this->context.metrics.count(kErrors, {{"resource", std::string(kind_.resource.plural)}}, 0);
  queue_.emplace(std::bind_front(&Loop::reconcile, this), std::bind_front(&Loop::report_internal_error, this),
                 kind_.most_threads, this->context.own_namespace);
}

bool Loop::note(const Key& key, const std::string& identity) {
  const std::scoped_lock lock(mutex_);
  if (stopping_ || entries_[key].identity == identity) return false;
  Entry& entry = entries_[key];
  entry.identity = identity;
  std::exchange(entry.stop, {}).request_stop();
  return true;
}

void Loop::wake(const Key& key, Duration delay) {
  const std::scoped_lock lock(mutex_);
  if (!stopping_) queue_->wake(key, delay);
}

void Loop::stop() {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  for (auto& [key, entry] : entries_) entry.stop.request_stop();
  lock.unlock();
  queue_.reset();
  entries_.clear();
}

std::optional<Duration> Loop::reconcile(const Key& key) {
  std::unique_lock lock(mutex_);
  if (stopping_) return std::nullopt;
  Entry& entry = entries_[key];
  const std::string identity = entry.identity;
  const std::stop_token stop = entry.stop.get_token();
  lock.unlock();

  if (entry.reconciler && entry.subject->stop != stop) std::exchange(entry.reconciler, nullptr)->let_go();
  if (identity.empty()) {
    lock.lock();
    if (entry.identity.empty()) entries_.erase(key);
    return std::nullopt;
  }
  if (!entry.reconciler) {
    entry.subject = std::make_unique<Subject>(*this, key, identity, stop);
    entry.reconciler = kind_.make_reconciler(*entry.subject);
  }
  const std::optional<Duration> again = entry.reconciler->reconcile();
  entry.subject->stored_ = {};  // a fleet's worth would take megabytes
  return again;
}

// Nothing is being checked any more, so all conditions but Degraded become Unknown.
void Loop::report_internal_error(const Key& key, const Error& error) {
  context.metrics.count(kErrors, {{"resource", std::string(kind_.resource.plural)}});
  std::unique_lock lock(mutex_);
  Entry& entry = entries_[key];
  lock.unlock();
  if (!entry.reconciler) return;
  Subject& subject = *entry.subject;
  (void)subject.read();  // for its status, whatever its identity

  api::Conditions conditions = api::conditions_in(subject.stored_);
  for (api::Condition& old : conditions)
    old = {.type = old.type, .reason = api::Reason::InternalError, .unknown = true};
  const std::string message = "please report this fault in the operator: " + error.message;
  api::set_condition(conditions, {api::ConditionType::Degraded, true, api::Reason::InternalError, message});
  entry.reconciler->broken(conditions);
  Json status = subject.stored_;
  status["conditions"] = api::conditions_to_json(conditions, at(subject.stored_, {"conditions"}), wall_time());
  if (status.contains("state")) {
    status.update({{"state", name_of(api::Reason::InternalError)}, {"message", message}});
    status.erase("nextStep");
  }
  if (status != subject.stored_ && subject.publish(status))
    subject.emit({name_of(api::Reason::InternalError), message, true});
}

std::unique_ptr<Controller> start_watching(Context context, const Loop::Kind& kind) {
  return std::make_unique<WatchingController>(std::move(context), kind);
}

}  // namespace etcdop::controller
