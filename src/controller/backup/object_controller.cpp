#include "controller/backup/object_controller.h"

#include "base/log.h"
#include "base/text.h"
#include "controller/internal_error.h"

namespace etcdop::controller {
namespace {

// Each continuous backup keeps one.
constexpr std::size_t kMostThreads = 4096;
constexpr Duration kProgressInterval = 3s;

// All that a reconcile depends on. Generation will not do: under the legacy operator's CRDs each status write raises
// it.
std::string inputs_of(const Json& object) {
  return to_text({at(object, {"metadata", "uid"}), at(object, {"spec"}), at(object, {"metadata", "deletionTimestamp"}),
                  at(object, {"metadata", "annotations", api::kApproveAnnotation})});
}

// An operator that has since been replaced may have left one.
void drop_internal_error(Json& status) {
  if (!at(status, {"conditions"}).is_array()) return;
  std::erase_if(status["conditions"].get_ref<Json::array_t&>(),
                [](const Json& condition) { return string_at(condition, {"reason"}) == kInternalError; });
}

}  // namespace

Subject::Subject(const Context& context, StatusWriter& writer, Json read, Json& status, std::stop_token stop)
    : context(context),
      object(std::move(read)),
      key(key_of(object)),
      uid(string_at(object, {"metadata", "uid"})),
      status(status),
      stop(std::move(stop)),
      writer_(writer),
      stored_(at(object, {"status"})) {}

bool Subject::validate(const api::Findings& findings) {
  const bool valid = findings.errors.empty();
  const std::string message = join(valid ? findings.ignored : findings.errors, "; ");
  const Json before = at(status, {"conditions"});
  set({"Valid", valid, !valid ? "InvalidSpec" : message.empty() ? "Accepted" : "UnknownField", message});
  if (!message.empty() && before != status["conditions"]) warn(valid ? "UnknownField" : "InvalidSpec", message);
  return valid;
}

void Subject::set(const api::Condition& condition) {
  Json& list = status["conditions"];
  const Json entry = api::conditions_to_json({condition}, list, wall_time())[0];
  if (!list.is_array()) list = Json::array();
  for (Json& old : list) {
    if (string_at(old, {"type"}) != condition.type) continue;
    old = entry;
    return;
  }
  list.push_back(entry);
}

bool Subject::publish() {
  published_ = wall_time();
  // With no phase it is untouched, or one that the legacy operator has finished with.
  if (!status.contains("phase") || !context.may_act()) return true;
  const auto written = writer_.write({key, uid, integer_at(object, {"metadata", "generation"})}, stored_, status);
  if (written) {
    stored_ = status;
  } else if (may_act()) {
    log::warning("cannot write a status", {{"object", key.text()}, {"error", written.error().message}});
  }
  return written.has_value();
}

backup::Reporter Subject::reporter() {
  return [this](const backup::Progress& progress) {
    const bool is_news = at(status, {"phase"}) != progress.phase;
    status["phase"] = progress.phase;
    status["progress"] = {{"bytes", progress.bytes}};
    if (progress.total > 0) status["progress"]["totalBytes"] = progress.total;
    if (is_news || wall_time() - published_ >= kProgressInterval) publish();
  };
}

kube::ObjectReference Subject::reference() const {
  return {api::kApiVersion, string_at(object, {"kind"}), key.ns, key.name, uid};
}

void Subject::announce(const std::string& reason, const std::string& message) const {
  log::info(message, {{"object", key.text()}, {"reason", reason}});
  context.events.normal(reference(), reason, message);
}

void Subject::warn(const std::string& reason, const std::string& message) const {
  log::warning(message, {{"object", key.text()}, {"reason", reason}});
  context.events.warning(reference(), reason, message);
}

ObjectController::ObjectController(Context context, kube::Resource resource, MakeReconciler make_reconciler)
    : context_(std::move(context)),
      resource_(resource),
      make_reconciler_(std::move(make_reconciler)),
      writer_(context_.kube, resource) {
  export_internal_errors(context_.metrics, resource);
  queue_.emplace([this](const Key& key) { return reconcile(key); },
                 [this](const Key& key, const Error& error) { recover_from(key, error); }, kMostThreads);
  for (const std::string& ns : context_.namespaces) {
    kube::Watcher::Handlers handlers{
        .changed = [this](const Json& object) { note(key_of(object), inputs_of(object)); },
        .deleted = [this](const std::string& from, const std::string& name,
                          const std::string&) { note({from, name}, ""); },
        .failed =
            [this, said = false](const Error& error) mutable {
              if ((error.code != Code::NotFound && error.code != Code::Forbidden) || std::exchange(said, true)) return;
              log::warning(std::string(resource_.plural) + " are off until their CRD exists and may be watched",
                           {{"error", error.message}});
            }};
    watchers_.push_back(
        std::make_unique<kube::Watcher>(context_.kube, context_.watching(resource, ns), std::move(handlers)));
  }
}

ObjectController::~ObjectController() {
  watchers_.clear();
  std::unique_lock lock(mutex_);
  stopping_ = true;
  for (auto& [key, entry] : entries_) entry.stop.request_stop();
  lock.unlock();
  queue_.reset();
}

bool ObjectController::ready() const { return std::ranges::all_of(watchers_, &kube::Watcher::has_synced); }

// Empty `inputs` mean that the object is gone.
void ObjectController::note(const Key& key, std::string inputs) {
  const std::scoped_lock lock(mutex_);
  Entry& entry = entries_[key];
  if (entry.watched == inputs) return;
  entry.watched = std::move(inputs);
  std::exchange(entry.stop, {}).request_stop();
  queue_->wake(key);
}

std::optional<Duration> ObjectController::reconcile(const Key& key) {
  std::unique_lock lock(mutex_);
  if (stopping_ || entries_[key].watched.empty()) {
    entries_.erase(key);
    return std::nullopt;
  }
  Entry& entry = entries_[key];
  const std::stop_token stop = entry.stop.get_token();
  const std::string watched = entry.watched;
  lock.unlock();

  auto object = context_.kube.get(resource_, key.ns, key.name);
  // Where the two differ, the watcher is about to cancel this reconcile.
  if (!object || inputs_of(*object) != watched) return 1s;
  if (const std::string uid = string_at(*object, {"metadata", "uid"}); std::exchange(entry.uid, uid) != uid) {
    entry.status = at(*object, {"status"}).is_object() ? at(*object, {"status"}) : Json::object();
    entry.status.erase("observedGeneration");
    drop_internal_error(entry.status);
  }
  if (std::exchange(entry.handled, watched) != watched) entry.reconciler = make_reconciler_();
  Subject subject(context_, writer_, std::move(*object), entry.status, stop);
  if (!subject.may_act()) return 1s;
  const std::optional<Duration> again = entry.reconciler->reconcile(subject);
  // A finished object is not reconciled again, so a failed write of its final status must be retried.
  return subject.publish() ? again : std::min<Duration>(again.value_or(5s), 5s);
}

// The reconciler was interrupted at an unknown point, so the next reconcile gets a new one, as after a restart.
void ObjectController::recover_from(const Key& key, const Error& error) {
  std::unique_lock lock(mutex_);
  Entry& entry = entries_[key];
  lock.unlock();
  entry.reconciler.reset();
  entry.handled.clear();
  report_internal_error(context_, writer_, resource_, key, error);
}

std::string reason_for(const Error& error) {
  switch (error.code) {
    case Code::Invalid:
      return "Misconfigured";
    case Code::NotFound:
      return "NotFound";
    case Code::Unauthenticated:
    case Code::Forbidden:
      return "AccessDenied";
    case Code::NotReady:
      return "Waiting";
    case Code::Unavailable:
      return "Unavailable";
    case Code::Unsupported:
      return "Unsupported";
    case Code::Corrupt:
      return "Corrupt";
    default:
      return "Error";
  }
}

}  // namespace etcdop::controller
