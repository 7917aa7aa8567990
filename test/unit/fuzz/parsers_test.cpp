// The parsers of what users and Kubernetes give us, on damaged input.

#include <gtest/gtest.h>

#include <atomic>

#include "api/backup.h"
#include "api/external.h"
#include "api/quantity.h"
#include "api/restore.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "controller/observe/objects.h"
#include "e2e/harness/backup_stores.h"
#include "kube/watcher.h"
#include "plan/plan.h"
#include "plan/resources/manifests.h"
#include "unit/fuzz/vary.h"
#include "unit/server/fake_api_server.h"

namespace etcdop::fuzz {
namespace {

constexpr Time kNow{1'772'197'509s};

constexpr char kCluster[] = R"({"metadata": {"name": "db", "namespace": "ns", "uid": "uid"}, "spec": {
  "size": 3, "version": "3.5.16", "repository": "quay.io/coreos/etcd", "volumeRetention": "Delete",
  "advertiseClientURLs": ["https://etcd.example:2379"], "service": {"type": "NodePort", "annotations": {"a": "b"}},
  "TLS": {"auto": {"validity": "90d", "extraSANs": ["etcd.example"], "clients": [{"secretName": "app"}]}},
  "auth": {"rootSecret": "root"}, "recovery": {"policy": "Automatic", "afterSeconds": 5, "maxLossSeconds": 9},
  "maintenance": {"defragment": {"minSize": "100Mi", "minWastePercent": 45}},
  "pod": {"labels": {"tier": "data"}, "antiAffinity": true, "etcdEnv": [{"name": "ETCD_DEBUG", "value": "1"}],
          "resources": {"limits": {"memory": "1Gi"}}, "tolerations": [{"key": "k", "operator": "Exists"}],
          "securityContext": {"runAsUser": 1}, "imagePullSecrets": [{"name": "pull"}],
          "persistentVolumeClaimSpec": {"resources": {"requests": {"storage": "8Gi"}}}}}})";

std::string sample(const std::string& name) { return read_file("test/unit/" + name).value(); }

// Plans and builds as a reconcile would, so that what the reader lets through is seen to be usable.
void reconcile_times(plan::Observed observed) {
  observed.fresh = true;
  for (int round = 0; round < 2; ++round) {
    const plan::Plan plan = plan::make_plan(observed, {}, kNow);
    EXPECT_FALSE(api::to_json(plan.status, Json(), kNow).empty());
    for (const plan::Step& step : plan.resource_steps)
      if (const auto* pod = std::get_if<plan::CreatePod>(&step.action)) plan::pod_manifest({"db", "uid"}, {}, *pod);
    const auto* save = plan.steps.empty() ? nullptr : std::get_if<plan::SaveState>(&plan.steps[0].action);
    if (save != nullptr) observed.state = plan::decode_cluster_state(plan::encode(save->state)).value();
  }
}

TEST(Fuzz, ClusterSpecs) {
  vary_json({kCluster}, [](const Json& object) { reconcile_times(controller::read_cluster(object).observed); });
}

TEST(Fuzz, OtherSpecs) {
  vary_json(
      {R"({"etcdEndpoints": ["https://a:2379"], "storageType": "S3", "compression": "zstd",
                 "s3": {"path": "b/k", "awsSecret": "aws", "caConfigMap": {"name": "ca"}},
                 "backupPolicy": {"schedule": "0 * * * *", "maxAge": "7d", "maxBackups": 3, "continuous": true}})",
       R"({"etcdCluster": {"name": "db", "size": 3}, "backup": {"name": "log"}, "toTime": "2026-02-27T13:05:09Z"})",
       R"({"endpoints": ["https://[::1]:2379"], "maintenance": {"compactOnNoSpace": true},
                 "quorumGuard": {"enabled": true, "nodeSelector": {"a": "b"}, "tolerations": [{"key": "k"}]}})"},
      [](const Json& spec) {
        api::Findings findings;
        std::ignore = api::read_backup_spec(spec, findings).schedule.next_run(kNow, kNow);
        api::restore_id("name", api::read_restore_spec(spec, findings));
        api::read_external_spec("name", spec, findings);
        EXPECT_FALSE(findings.errors.empty()) << "no spec is one of all three kinds: " << spec;
      });
}

TEST(Fuzz, States) {
  vary_json(
      {sample("plan/samples/state-v1.json"), sample("plan/samples/state-adopted-v1.json"),
       sample("plan/samples/state-recovering-v1.json"), sample("plan/samples/state-standby-v1.json")},
      [](const Json& json) {
        const auto state = plan::decode_cluster_state(to_text(json));
        if (!state) return;
        EXPECT_TRUE(plan::decode_cluster_state(plan::encode(*state))) << json;
        reconcile_times(
            {.name = "db", .namespace_name = "ns", .uid = state->owner_uid, .spec = state->spec, .state = *state});
      });
}

TEST(Fuzz, LauncherMessages) {
  vary_json({sample("plan/samples/orders-v1.json"), sample("plan/samples/report-v1.json")}, [](const Json& json) {
    if (const auto config = protocol::decode_launcher_config(to_text(json))) {
      EXPECT_TRUE(protocol::decode_launcher_config(protocol::encode(*config))) << json;
    }
    if (const auto launcher_status = protocol::decode_launcher_status(to_text(json))) {
      EXPECT_TRUE(protocol::decode_launcher_status(protocol::encode(*launcher_status))) << json;
    }
  });
}

TEST(Fuzz, Cron) {
  vary_bytes({"*/15 0-6,22 1 jan-mar mon", "0 0 29 2 *", "@daily", "5-59/7 * ? * 0,7"}, [](const std::string& text) {
    if (const auto cron = api::Cron::parse(text)) {
      EXPECT_GT(cron->next_after(kNow), kNow) << text;
    }
  });
}

TEST(Fuzz, QuantitiesTimesAndVersions) {
  vary_bytes({"1.5Gi", "12e6", "500m", "1h30m", "90d", "2026-02-27T13:05:09.250+01:00", "v3.5.16-rc.1"},
             [](const std::string& text) {
               if (const auto bytes = api::parse_quantity(text)) {
                 EXPECT_EQ(api::parse_quantity(api::format_quantity(*bytes)), bytes) << text;
               }
               if (const auto duration = parse_duration(text)) {
                 EXPECT_EQ(parse_duration(format_duration(*duration)), duration) << text;
               }
               if (const auto version = api::parse_version(text)) {
                 EXPECT_EQ(api::parse_version(version->text()), version) << text;
               }
               if (const auto time = parse_time(text)) format_time(*time);
             });
}

TEST(Fuzz, StoreCredentials) {
  vary_bytes(
      {"[default]\naws_access_key_id = id # ours\naws_secret_access_key=\"hush-hush\"\n[other]\nregion = x\n",
       R"({"type": "service_account", "private_key": "hush-hush", "token_uri": "https://example.test/token"})"},
      [](const std::string& text) {
        for (const auto provider : {store::Provider::S3, store::Provider::Gcs}) {
          const auto read = store::read_credentials(
              {.provider = provider, .secret = {{"credentials", text}, {"config", text}, {"credentials.json", text}}});
          EXPECT_FALSE(read.error_or(Error{}).message.contains("hush-hush")) << text;
        }
      });
}

TEST(Fuzz, Kubeconfigs) {
  const e2e::TemporaryFolder folder;
  vary_bytes(
      {"current-context: c\ncontexts: [{name: c, context: {cluster: k, user: u, namespace: ns}}]\n"
       "clusters:\n- name: k\n  cluster: {server: 'https://127.0.0.1:6443', certificate-authority-data: Y2E=}\n"
       "users:\n- name: u\n  user:\n    token: t\n    as-groups: [g]\n"},
      [&](const std::string& text) {
        ASSERT_TRUE(replace_file(folder / "config", text));
        const auto config = kube::load_kubeconfig({folder / "config"});
        EXPECT_FALSE(config ? config->server.empty() : config.error().message.empty()) << text;
      },
      /*cost=*/20);
}

std::string any_pod() { return to_text(plan::pod_manifest({"db", "uid"}, {"launcher"}, {.name = "db-a"})); }

// Whatever a watch has sent, the next round lists or watches again.
void follow_watch(const std::string& stream) {
  std::atomic<bool> sent = false;
  const kube::FakeServer server([&](const kube::Received& request) {
    if (!request.query.contains("watch")) return kube::Reply{.body = R"({"metadata": {"resourceVersion": "1"}})"};
    return kube::Reply{.body = sent.exchange(true) ? "" : stream};
  });
  const kube::Watcher watcher(server.client(), {kube::kPods, "ns", {}, 1min, 1ms, 1ms, 1ms},
                              {[](const Json& object) { controller::read_pod(object); }});
  EXPECT_TRUE(kube::eventually([&] { return server.requests().size() > 2; })) << stream;
}

std::string added_event() { return R"({"type": "ADDED", "object": )" + any_pod() + "}"; }
constexpr char kExpiredEvent[] = R"({"type": "ERROR", "object": {"code": 410}})";

TEST(Fuzz, WatchStreams) {
  vary_bytes({added_event() + "\n" + kExpiredEvent + "\n", kExpiredEvent}, follow_watch, /*cost=*/100);
}

TEST(Fuzz, WatchEvents) {
  vary_json(
      {added_event(), kExpiredEvent}, [](const Json& event) { follow_watch(to_text(event) + "\n"); }, /*cost=*/100);
}

TEST(Fuzz, KubernetesObjects) {
  vary_json({any_pod()}, [](const Json& object) {
    EXPECT_EQ(controller::read_pod(object).object.name, string_at(object, {"metadata", "name"}));
    controller::read_pvc(object);
    controller::read_service(object);
    controller::read_pdb(object);
  });
}

}  // namespace
}  // namespace etcdop::fuzz
