#include "e2e/harness/external.h"

#include "e2e/harness/wait.h"

namespace etcdop::e2e {

void apply_external(const Namespace& ns, const std::string& name, const std::string& spec) {
  ns.apply("---\n{apiVersion: " + std::string(kExternalEtcds.api_version) +
           ", kind: ExternalEtcd, metadata: {name: " + name + "}, spec: {" + spec + "}}");
}

Object wait_for_external(const Namespace& ns, const std::string& name, const std::string& condition,
                         const std::string& state, const std::string& in_message) {
  Object object;
  eventually(name + " has " + condition + "=" + state + " " + in_message, [&] {
    object = ns.get(kExternalEtcds, name);
    const Object found = object.condition(condition);
    require((found["status"] + "/" + found["reason"]).starts_with(state) && found["message"].contains(in_message),
            "it is " + found[""]);
    return object["status.observedGeneration"] == object["metadata.generation"];
  });
  return object;
}

}  // namespace etcdop::e2e
