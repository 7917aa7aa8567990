#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "api/backup.h"
#include "api/cluster.h"
#include "api/condition.h"
#include "api/quantity.h"
#include "api/user.h"
#include "base/json.h"
#include "base/text.h"

namespace etcdop::api {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

struct Read {
  explicit Read(const Json& json) : spec(read_cluster_spec(json, findings)) { spec.source.clear(); }
  explicit Read(const char* text) : Read(Json::parse(text)) {}
  Findings findings;
  ClusterSpec spec;
};

constexpr char kFullSpec[] = R"({
  "size": 5, "version": "v3.5.16", "repository": "mirror.test:5000/etcd", "volumeRetention": "Delete",
  "TLS": {"static": {"member": {"peerSecret": "p", "serverSecret": "s"}, "operatorSecret": "o"}},
  "auth": {"rootSecret": "root"}, "recovery": {"afterSeconds": 20},
  "etcd": {"extraArgs": ["--max-txn-ops=5"]}, "metrics": {"port": 9379},
  "pod": {"ClusterDomain": ".corp.test", "DNSTimeoutInSecond": 5, "antiAffinity": true,
          "overrides": {"containers": [{"name": "etcd", "imagePullPolicy": "Always"}]},
          "etcdEnv": [{"name": "ETCD_SNAPSHOT_COUNT", "value": "5"}],
          "tolerations": [{"key": "k", "tolerationSeconds": 5}], "securityContext": {"runAsUser": 7},
          "persistentVolumeClaimSpec": {"storageClassName": "fast", "resources": {"requests": {"storage": "1.5Gi"}}}}})";

// `change` for each key, except those that are the user's own.
Json with_keys(const Json& json, const std::function<std::string(const std::string&)>& change) {
  if (!json.is_structured()) return json;
  Json changed = json.is_array() ? Json::array() : Json::object();
  for (const auto& [key, value] : json.items())
    if (json.is_array())
      changed.push_back(with_keys(value, change));
    else
      changed[change(key)] = key == "requests" ? value : with_keys(value, change);
  return changed;
}

TEST(ClusterSpec, IsReadInFull) {
  const Read read(kFullSpec);
  EXPECT_THAT(read.findings.errors, IsEmpty());
  EXPECT_THAT(read.findings.ignored, IsEmpty());
  EXPECT_EQ(read.spec.version, (Version{5, 16}));
  EXPECT_EQ(read.spec.tls.given, (StaticTls{"p", "s", "o"}));
  EXPECT_EQ(read.spec.pod.cluster_domain, ".corp.test");
  EXPECT_EQ(read.spec.pod.pvc->bytes, 3L << 29);
  EXPECT_EQ(read.spec.pod.pvc->storage_class, "fast");
  EXPECT_EQ(read.spec.replace_after, 20s);
  EXPECT_TRUE(read.spec.delete_volumes);
}

TEST(ClusterSpec, MeansTheSameInAnyLetterCase) {
  const Read canonical(kFullSpec);
  EXPECT_TRUE(rc::check([&] {
    const Read read(with_keys(Json::parse(kFullSpec), [](std::string key) {
      for (char& letter : key)
        letter = static_cast<char>(*rc::gen::arbitrary<bool>() ? toupper(letter) : tolower(letter));
      return key;
    }));
    RC_ASSERT(read.findings.errors.empty() && read.findings.ignored.empty() && read.spec == canonical.spec);
  }));
}

TEST(ClusterSpec, NeverThrowsWhateverAFieldHolds) {
  const Json full = Json::parse(kFullSpec);
  const Json odd =
      Json::parse(R"([null, true, -1, 1e300, 18446744073709551615, "", "x y", [], [1], [{}], {}, {"x": 1}])");
  const Json leaves = full.flatten();
  for (const auto& [leaf, unused] : leaves.items()) {
    for (Json::json_pointer field(leaf); !field.empty(); field = field.parent_pointer()) {
      for (const Json& value : odd) {
        Json spec = full;
        spec[field] = value;
        EXPECT_NO_THROW(Read{spec}) << field << " = " << value;
      }
    }
  }
}

TEST(ClusterSpec, AcceptsWhatTheLegacyOperatorStored) {
  const Read read(R"({"size": 3, "pod": {"ClusterDomain": "", "resources": {}, "labels": null}})");
  EXPECT_THAT(read.findings.errors, IsEmpty());
  EXPECT_EQ(read.spec, Read(R"({"size": 3})").spec);
}

TEST(ClusterSpec, NamesTheFieldAndTheFix) {
  const std::vector<std::array<const char*, 3>> cases{
      {R"({})", "spec.size: ", "is required"},
      {R"({"size": 0})", "spec.size: ", "from 1 to 9"},
      {R"({"size": "3"})", "spec.size: ", "without quotes"},
      {R"({"size": 3, "Size": 5})", "spec.size: ", "given twice"},
      {R"({"size": 3, "version": 3.10})", "spec.version: ", "in quotes"},
      {R"({"size": 3, "version": "3.5"})", "spec.version: ", "all three parts"},
      {R"({"size": 3, "image": "etcd@sha256:1"})", "spec.version: ", "required beside image"},
      {R"({"size": 3, "repository": "etcd:v3.5.16"})", "spec.repository: ", "spec.image"},
      {R"({"size": 3, "pod": {"emptyDir": {}, "inMemory": {}}})", "spec.pod.emptyDir: ", "keep one"},
      {R"({"size": 3, "etcd": {"quota": 4}})", "spec.etcd.quota: ", "with a unit"},
      {R"({"size": 3, "etcd": {"quota": "1Gi"}, "pod": {"etcdEnv": [{"name": "ETCD_QUOTA_BACKEND_BYTES"}]}})",
       "spec.pod.etcdEnv: ", "keep one"},
      {R"({"size": 3, "pod": {"resources": {"persistentVolumeClaimSpec": {}}}})",
       "spec.pod.resources.persistentVolumeClaimSpec: ", "wrong place"},
      {R"({"size": 3, "pod": {"labels": {"etcd_x": "y"}}})", "spec.pod.labels.etcd_x: ", "reserved"},
      {R"({"size": 3, "pod": {"labels": {"tier": 1}}})", "spec.pod.labels.tier: ", "in quotes"},
      {R"({"size": 3, "pod": {"etcdEnv": [{"name": "ETCD_FORCE_NEW_CLUSTER"}]}})", "spec.pod.etcdEnv: ", "lose data"},
      {R"({"size": 3, "pod": {"persistentVolumeClaimSpec": {}}})", "spec.pod.persistentVolumeClaimSpec", "8Gi"},
      {R"({"size": 3, "TLS": {"static": {"operatorSecret": "o"}}})",
       "spec.TLS.static.member.serverSecret: ", "required"},
      {R"({"size": 3, "TLS": {"auto": {"validity": "10s"}}})", "spec.TLS.auto.validity: ", "at least 1m"},
      {R"({"size": 3, "TLS": {"auto": {"extraSANs": ["a b"]}}})", "spec.TLS.auto.extraSANs: ", "host name"},
      {R"({"size": 3, "TLS": {"auto": null}})", "spec.TLS.auto: ", "auto: {}"},
      {R"({"size": 3, "persistentVolumeClaimSpec": {}})", "spec.persistentVolumeClaimSpec: ", "belongs in spec.pod of"},
      {R"({"size": 3, "pod": {"tls": {"auto": {}}}})", "spec.pod.tls: ", "belongs in spec of an EtcdCluster"},
      {R"({"size": 3, "TLS": {"auto": {}, "certManager": {"issuerRef": {"name": "a"}}}})",
       "spec.TLS.certManager: ", "keep one"},
      {R"({"size": 3, "TLS": {"certManager": {}}})", "spec.TLS.certManager.issuerRef.name: ", "required"},
      {R"({"size": 3, "TLS": {"clientAuth": "None"}})", "spec.TLS.auto: ", "no certificates"},
      {R"({"size": 3, "metrics": {"port": 2380}})", "spec.metrics.port: ", "in use"},
      {R"({"size": 3, "commonMetadata": {"labels": {"app": "x"}}})", "spec.commonMetadata.labels.app: ", "reserved"},
      {R"({"size": 3, "commonMetadata": {"labels": {"a": "b c"}}})", "spec.commonMetadata.labels.a: ", "letters"},
      {R"({"size": 3, "etcd": {"extraArgs": ["--max-txn-ops 5"]}})", "spec.etcd.extraArgs: ", "--name=value"},
      {R"({"size": 3, "etcd": {"extraArgs": ["--max-txn-opps=5"]}})", "spec.etcd.extraArgs: ", "--max-txn-opps"},
      {R"({"size": 3, "etcd": {"extraArgs": ["--force-new-cluster"]}})", "spec.etcd.extraArgs: ", "lose data"},
      {R"({"size": 3, "etcd": {"extraArgs": ["--data-dir=/tmp"]}})", "spec.etcd.extraArgs: ", "the operator sets"},
      {R"({"size": 3, "etcd": {"quota": "1Gi", "extraArgs": ["--quota-backend-bytes=5"]}})",
       "spec.etcd.extraArgs: ", "keep one"},
      {R"({"size": 3, "advertiseClientURLs": ["etcd.test"]})", "spec.advertiseClientURLs: ", "scheme"}};
  for (const auto& [spec, field, fix] : cases)
    EXPECT_THAT(Read(spec).findings.errors, ElementsAre(AllOf(StartsWith(field), HasSubstr(fix)))) << spec;
}

TEST(ClusterSpec, NamesWhatItIgnores) {
  const Read read(R"({"size": 3, "replicas": 3, "pod": {"etcdEnv": [{"name": "ETCD_NAME", "value": "x"}],
                      "tolerations": [{"efect": "NoSchedule"}]}})");
  EXPECT_THAT(read.findings.errors, IsEmpty());
  EXPECT_THAT(read.findings.ignored, ElementsAre(HasSubstr("ETCD_NAME"), StartsWith("spec.pod.tolerations[0].efect"),
                                                 "spec.replicas: unknown field"));
}

TEST(ClusterSpec, RefusesOverridesThatTheMembersSafetyRestsOn) {
  const std::vector<std::array<const char*, 3>> cases{
      {R"({"hostNetwork": true})", "hostNetwork: ", "find each other"},
      {R"({"restartPolicy": "Never"})", "restartPolicy: ", "must last"},
      {R"({"containers": [{"name": "etcd", "args": []}]})", "containers[0].args: ", "spec.etcd.extraArgs"},
      {R"({"containers": [{"name": "etcd", "livenessProbe": {}}]})", "containers[0].livenessProbe: ", "stopped"},
      {R"({"containers": [{"name": "ectd"}]})", "containers[0].image: ", "etcd and launcher"},
      {R"({"containers": [{"name": "etcd", "volumeMounts": [{"mountPath": "/var/etcd"}]}]})",
       "containers[0].volumeMounts: ", "the operator's"},
      {R"({"containers": [{"name": "a", "image": "a", "volumeMounts": [{"name": "etcd-data"}]}]})",
       "containers[0].volumeMounts: ", "readOnly"},
      {R"({"volumes": [{"name": "etcd-data", "emptyDir": {}}]})", "volumes: ", "the operator's"},
      {R"({"volumes": [{"name": "a", "$patch": "delete"}]})", "$patch: ", "not supported"}};
  for (const auto& [overrides, field, fix] : cases) {
    EXPECT_THAT(Read(Json{{"size", 3}, {"pod", {{"overrides", Json::parse(overrides)}}}}).findings.errors,
                ElementsAre(AllOf(StartsWith(std::string("spec.pod.overrides.") + field), HasSubstr(fix))));
  }
}

TEST(Specs, AreFoundAmongKubernetesOwnKeys) {
  Findings findings;
  const Json object =
      Json::parse(R"({"apiVersion": "", "kind": "", "metadata": {}, "status": {}, "spec": {"size": 3}, "pod": {}})");
  EXPECT_EQ(spec_of(object, findings), object["spec"]);
  EXPECT_THAT(findings.errors, ElementsAre(StartsWith("pod: is in the wrong place")));
}

TEST(Specs, NameOurEquivalentOfAForksField) {
  const Read read(R"({"size": 3, "service": {"name": "a"}, "pod": {"tmpfs": true}, "podDisruptionBudget": {}})");
  EXPECT_THAT(read.findings.errors, IsEmpty());
  EXPECT_THAT(read.findings.ignored,
              testing::UnorderedElementsAre(HasSubstr("<cluster>-client"), HasSubstr("spec.pod.inMemory"),
                                            HasSubstr("spec.quorumGuard")));
  Findings findings;
  read_backup_spec({{"allowSelfSignedCertificates", true}}, findings);
  EXPECT_THAT(findings.ignored, ElementsAre(HasSubstr("spec.clientTLSSecret")));
}

TEST(UserSpec, HasRangesAsEtcdWritesThem) {
  Findings findings;
  const UserSpec user = read_user_spec("app", Json::parse(R"({"etcdCluster": {"name": "db"}, "permissions": [
      {"prefix": "/a/", "access": "Read"}, {"key": " b ", "access": "Write"}, {"prefix": "", "access": "ReadWrite"}]})"),
                                       findings);
  EXPECT_THAT(findings.errors, IsEmpty());
  const std::string all(1, '\0');
  using enum Grant::Access;
  EXPECT_THAT(user.grants, ElementsAre(Grant{"/a/", "/a0", Read}, Grant{" b ", "", Write}, Grant{all, all, ReadWrite}));
}

TEST(UserSpec, NamesTheFieldAndTheFix) {
  const std::vector<std::array<const char*, 3>> cases{
      {R"({"username": "root"})", "spec.username: ", "the operator's"},
      {R"({"username": "a:b"})", "spec.username: ", "letters"},
      {R"({"passwordSecret": "app-etcd"})", "spec.passwordSecret: ", "the operator writes"},
      {R"({"permissions": [{"prefix": "/a"}]})", "spec.permissions[0].access: ", "required"},
      {R"({"permissions": [{"prefix": "/a", "key": "/a", "access": "Read"}]})",
       "spec.permissions[0].prefix: ", "either"},
      {R"({"permissions": [{"key": "a", "access": "Read"}, {"key": "a", "access": "Write"}]})",
       "spec.permissions[1]: ", "ReadWrite"}};
  for (const auto& [text, field, fix] : cases) {
    Json spec = Json::parse(text);
    spec["etcdCluster"]["name"] = "db";
    Findings findings;
    read_user_spec("app", spec, findings);
    EXPECT_THAT(findings.errors, ElementsAre(AllOf(StartsWith(field), HasSubstr(fix)))) << text;
  }
}

TEST(Quantity, IsReadAsKubernetesDoes) {
  EXPECT_EQ(parse_quantity("1.1G"), 1'100'000'000);
  EXPECT_EQ(parse_quantity("1e3"), 1000);
  EXPECT_EQ(parse_quantity("1500m"), 2);
  EXPECT_EQ(parse_quantity("112589990684263"), 112'589'990'684'263);
  for (const char* text : {"", "1GB", "Gi", "-1", "nan"}) EXPECT_EQ(parse_quantity(text), std::nullopt) << text;
  EXPECT_EQ(format_quantity(3L << 29), "1536Mi");
}

TEST(Conditions, KeepTheirTimesUntilTheyChange) {
  constexpr auto kAvailable = ConditionType::Available;
  const Json first = conditions_to_json({{kAvailable, false, Reason::Creating, "a"}}, {}, Time(10s));
  EXPECT_EQ(conditions_to_json({{kAvailable, false, Reason::Creating, "a"}}, first, Time(20s)), first);
  const Json reworded = conditions_to_json({{kAvailable, false, Reason::Creating, "b"}}, first, Time(20s))[0];
  EXPECT_EQ(reworded["lastTransitionTime"], format_time(Time(10s)));
  EXPECT_EQ(reworded["lastUpdateTime"], format_time(Time(20s)));
  EXPECT_EQ(
      conditions_to_json({{kAvailable, true, Reason::QuorumServing, ""}}, first, Time(30s))[0]["lastTransitionTime"],
      format_time(Time(30s)));
}

}  // namespace
}  // namespace etcdop::api
