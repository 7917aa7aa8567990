#include "plan/model/diagnosis.h"

#include <array>
#include <format>

#include "api/names.h"
#include "api/quantity.h"
#include "plan/model/names.h"
#include "plan/model/quota.h"

namespace etcdop::plan {
namespace {

// An ordinary start may seem stuck for this long, and for the second while its volume is being made.
constexpr Duration kTimeToSchedule = 10s;
constexpr Duration kTimeToProvision = 2min;
constexpr Duration kTimeToAnswer = 15s;
// A member that is killed now and then is up most of the time.
constexpr Duration kKillIsNews = 10min;
constexpr Duration kLargestClockOffset = 1min;

constexpr char kCorrectTheImage[] =
    "Correct spec.version, spec.repository, spec.image or spec.pod.imagePullSecrets, or put the image in the registry";

// Neither the kubelet nor etcd gives a code. The first match counts.
constexpr auto kMeanings = std::to_array<std::pair<std::string_view, Reason>>({
    {"cannot be pulled", Reason::ImageUnavailable},
    {" reports ", Reason::ImageUnavailable},
    {"OOM", Reason::OutOfMemory},
    {"out of memory", Reason::OutOfMemory},
    {"cannot allocate memory", Reason::OutOfMemory},
    {"o space left", Reason::DiskFull},
    {"disk quota exceeded", Reason::DiskFull},
    {"is not yet valid", Reason::ClockSkew},
    {"certificate", Reason::CertificateUnusable},
    {"tls: ", Reason::CertificateUnusable},
    {"no such host", Reason::HostNotResolved},
    {"network for sandbox", Reason::NetworkBlocked},
    {"volume", Reason::VolumeUnavailable},
    {"cannot read /var/etcd", Reason::VolumeUnavailable},
    {"read-only file system", Reason::VolumeUnavailable},
    {"input/output error", Reason::VolumeUnavailable},
    {"invalid value", Reason::BadSetting},
    {" flag", Reason::BadSetting},
    {"cannot start: ", Reason::BadSetting},
});

Reason meaning_of(std::string_view words, Reason otherwise) {
  for (const auto& [sign, reason] : kMeanings)
    if (words.contains(sign)) return reason;
  return otherwise;
}

std::string or_declare_gone(const View& view, const MemberView& member) {
  if (!member.may_have_run()) return "";
  return std::format(". If its data is gone for good: kubectl -n {} annotate --overwrite etcdcluster {} {}={}",
                     view.observed.namespace_name, view.observed.name, api::kMemberGoneAnnotation, member.name);
}

std::string advice_for(Reason reason, const View& view, const MemberView& member) {
  const std::string& node = member.pod->node;
  switch (reason) {
    case Reason::ImageUnavailable:
      return kCorrectTheImage;
    case Reason::Unschedulable:
      return "Add or free a node, or correct spec.pod.nodeSelector, affinity, tolerations or resources" +
             or_declare_gone(view, member);
    case Reason::VolumeUnavailable:
      return "Repair the volume, or correct spec.pod.persistentVolumeClaimSpec or spec.pod.securityContext" +
             or_declare_gone(view, member);
    case Reason::BadSetting:
      return "Correct spec.pod.etcdEnv, or create what it refers to";
    case Reason::OutOfMemory:
      return member.pod->limits.memory == 0 ? "Raise spec.pod.resources.requests.memory, since its node ran out"
                                            : "Raise spec.pod.resources.limits.memory, which for its pod is " +
                                                  api::format_quantity(member.pod->limits.memory);
    case Reason::DiskFull:
      return "To give it room, " + how_to_raise_volume(member.built_from->pod);
    case Reason::Evicted:
      return "It is started again or replaced. To keep that from recurring, give it more of what it ran out of, in "
             "spec.pod";
    case Reason::ClockSkew:
      return "Synchronise the clocks of node " + node +
             ", of the operator's node and of whatever issues the certificates";
    case Reason::CertificateUnusable:
      return "Correct the Secrets in spec.TLS, so that all members trust one another";
    case Reason::HostNotResolved:
      return "Check spec.pod.ClusterDomain, and let the pods reach Kubernetes' DNS on port 53";
    case Reason::NodeUnreachable:
      return "Bring its node back" + or_declare_gone(view, member);
    case Reason::NetworkBlocked:
      return "Check that node " + node +
             " is up, and let members reach each other on port 2380, and the operator reach them on 2379, 2382 and "
             "2383";
    default:
      return std::format("Check spec.pod.etcdEnv, and read its log: kubectl -n {} logs {}",
                         view.observed.namespace_name, member.name);
  }
}

class MemberDiagnosis {
 public:
  MemberDiagnosis(const View& view, const MemberView& member) : view_(view), member_(member), pod_(*member.pod) {}

  [[nodiscard]] std::optional<api::Problem> find() const {
    if (pod_.finished) return pod_.problem.empty() ? std::nullopt : because(Reason::Evicted, pod_.problem);
    if (pod_.node.empty()) return of_placement();
    if (pod_.stranded_since && !member_.answers())
      return because(Reason::NodeUnreachable, "Kubernetes has lost touch with node " + pod_.node);
    if (pod_.terminating) return std::nullopt;
    if (const auto minutes = std::chrono::round<std::chrono::minutes>(pod_.clock_offset);
        abs(pod_.clock_offset) >= kLargestClockOffset) {
      return because(Reason::ClockSkew,
                     std::format("the clock of node {} is {} {} the operator's", pod_.node,
                                 format_duration(abs(minutes)), minutes > 0min ? "ahead of" : "behind"));
    }
    if (was_out_of_memory())
      return because(Reason::OutOfMemory, "the kernel has killed it for lack of memory (OOMKilled)");
    if (std::string why = volume_too_small(view_, member_); !why.empty())
      return because(Reason::DiskFull, std::move(why));
    if (member_.kept_unready) {
      return api::Problem{member_.name, meaning_of(pod_.problem, Reason::Crashing), member_.trouble(),
                          "Correct " + pod_.kept_unready_by + " in spec.pod.overrides, or in whatever injects it"};
    }
    // One that is lost is being replaced, and needs nobody.
    if (member_.healthy || member_.defragmenting || (member_.lost() && !member_.handed_token_back()))
      return std::nullopt;
    if (const std::string words = member_.problem(); !words.empty())
      return because(meaning_of(words, Reason::Crashing), words);
    return of_network();
  }

 private:
  [[nodiscard]] std::optional<api::Problem> because(Reason reason, std::string message) const {
    return api::Problem{member_.name, reason, std::move(message), advice_for(reason, view_, member_)};
  }

  [[nodiscard]] bool was_out_of_memory() const {
    const auto last =
        std::max(pod_.out_of_memory_at, member_.answers() ? member_.launcher_status()->out_of_memory_at : std::nullopt);
    return last && view_.now - *last < kKillIsNews;
  }

  [[nodiscard]] std::optional<api::Problem> of_placement() const {
    const Duration waited = view_.now - pod_.created;
    if (!pod_.unschedulable || waited < kTimeToSchedule) return std::nullopt;
    if (pod_.stranded_since) return because(Reason::NodeUnreachable, "no Ready node can reach the volume of its PVC");
    const Pvc* unbound = member_.pvc != nullptr && !member_.pvc->bound ? member_.pvc : nullptr;
    if (unbound != nullptr && unbound->storage_class.empty() && !member_.built_from->pod.pvc->storage_class) {
      return api::Problem{member_.name, Reason::VolumeUnavailable,
                          "its PVC gets no volume, since there is no default StorageClass",
                          "Name a class in spec.pod.persistentVolumeClaimSpec, or for data that goes with its pod set "
                          "spec.pod.emptyDir: {}"};
    }
    if (unbound != nullptr && !unbound->problem.empty())
      return because(Reason::VolumeUnavailable, "its PVC gets no volume: " + unbound->problem);
    if (pod_.problem.contains("unbound immediate"))
      return waited < kTimeToProvision ? std::nullopt : because(Reason::VolumeUnavailable, pod_.problem);
    return because(pod_.problem.contains("volumes to bind") ? Reason::VolumeUnavailable : Reason::Unschedulable,
                   pod_.problem);
  }

  [[nodiscard]] std::optional<api::Problem> of_network() const {
    if (!member_.answers()) {
      if (pod_.legacy || !pod_.running_since || view_.now - *pod_.running_since < kTimeToAnswer) return std::nullopt;
      return because(Reason::NetworkBlocked,
                     "Kubernetes says that it runs, but the operator gets no answer on port 2382");
    }
    if (member_.serving()) {
      if (pod_.refusal != Code::Unavailable || !has_usable_certificates()) return std::nullopt;
      return because(Reason::NetworkBlocked, "its etcd serves, but the operator gets no answer on port 2379");
    }
    // Where too few run for a quorum, the cause is with those that do not.
    const int running = view_.count([](const MemberView& other) { return other.steady() && !other.joining(); });
    const std::string& words = member_.launcher_status()->peer_error;
    if (words.empty() || !member_.steady() || running < quorum_of(view_.voters)) return std::nullopt;
    return because(meaning_of(words, Reason::NetworkBlocked), "its etcd finds no leader: " + words);
  }

  [[nodiscard]] bool has_usable_certificates() const {
    return std::ranges::all_of(view_.observed.credentials, [](const Credential& one) { return one.problem.empty(); });
  }

  const View& view_;
  const MemberView& member_;
  const Pod& pod_;
};

}  // namespace

std::optional<api::Problem> diagnose(const View& view, const MemberView& member) {
  return member.pod != nullptr ? MemberDiagnosis(view, member).find() : std::nullopt;
}

std::vector<api::Problem> diagnose(const View& view) {
  std::vector<api::Problem> problems;
  if (view.is<Hibernating, Promoting>()) return problems;
  for (const MemberView& member : view.members)
    if (auto problem = diagnose(view, member)) problems.push_back(std::move(*problem));
  const auto& preflight = view.observed.preflight;
  if (preflight && meaning_of(preflight->problem, Reason::Error) == Reason::ImageUnavailable) {
    problems.push_back(
        {preflight_pod_name(view.observed.name), Reason::ImageUnavailable, preflight->problem, kCorrectTheImage});
  }
  return problems;
}

api::Problem diagnose_refusal(const std::string& message) {
  const char* next_step = message.contains("quota") ? "Raise the ResourceQuota, or ask for less in spec.pod"
                          : message.contains("cannot create resource") || message.contains("cannot patch resource")
                              ? "Give the operator's Role that right"
                              : "Correct the spec, or change the policy or the object that the message names";
  return {"", Reason::Refused, message, next_step};
}

}  // namespace etcdop::plan
