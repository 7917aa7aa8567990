# shellcheck shell=bash
# What is made from the chart and the CRDs, the alerts, and the manual's links.

test_generated_files_are_current() {
  local fresh file
  fresh=$(mktemp -d)
  scripts/generate "$fresh"
  while read -r file; do
    diff "$file" "$fresh/$file" || die "$file is out of date; run ./dev generate"
  done < <(find "$fresh" -type f -printf '%P\n')
  rm -r "$fresh"
}

test_chart_has_only_real_files() {
  expect "$(find "$CHART" -type l)" ""
  diff <(ls deploy/crds) <(ls "$CHART/crds")
}

test_health_checks_are_green_only_when_it_is_well() {
  check() { # KIND STATUS TRUE_CONDITIONS FALSE_CONDITIONS VERDICTS
    expect "$1 $2 $(jq -n --arg kind "$1" --arg yes "$3" --arg no "$4" "{$2}"' as $status | {
      apiVersion: "etcd.database.coreos.com/v1beta2", $kind, metadata: {generation: 2},
      status: ({observedGeneration: 2, conditions: [
        ($yes | split(" ")[] | {type: ., status: "True", reason: "AsDeclared"}), ($no | split(" ")[] | {type: ., status: "False", reason: "Waiting"})
      ]} + $status)}' | test/lib/health "$NAMESPACE")" "$1 $2 $5"
  }
  check EtcdCluster 'state: "Settled"' "Valid Available" "" "Healthy Current"
  check EtcdCluster 'state: "Settled", observedGeneration: 1' "Valid Available" "" "Progressing InProgress"
  check EtcdCluster 'state: "Standby"' "Valid Available Following" "" "Healthy Current"
  check EtcdCluster 'state: "Standby"' "Valid Available" "" "Progressing InProgress"
  check EtcdCluster 'state: "NoSpace"' "Valid Available" "" "Degraded InProgress"
  check EtcdCluster 'state: "Paused"' Valid Available "Suspended InProgress"
  check EtcdCluster 'state: "DataLost", phase: "Failed"' Valid Available "Degraded Failed"
  check EtcdBackup 'phase: "Streaming", succeeded: true' "Valid Streaming Restorable" "" "Healthy Current"
  check EtcdBackup 'phase: "Streaming", succeeded: true' Valid Streaming "Progressing InProgress"
  check EtcdBackup 'phase: "Scheduled", succeeded: true' Valid Restorable "Degraded InProgress"
  check EtcdRestore 'phase: "Restoring"' Valid "" "Progressing InProgress"
  check EtcdRestore 'phase: "AlreadyDone"' Valid "" "Healthy Current"
  check EtcdUser '' Valid Ready "Progressing InProgress"
  check ExternalEtcd '' "Valid Available" Degraded "Healthy Current"
  check ExternalEtcd '' "Valid Available Degraded" "" "Degraded InProgress"

  # The component merges the script into Argo CD's own ConfigMap.
  local folder
  folder=$(mktemp -d)
  cp -r deploy/gitops "$folder"
  echo '{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm}, data: {own: setting}}' >"$folder/argocd.yaml"
  echo '{resources: [argocd.yaml], components: [gitops]}' >"$folder/kustomization.yaml"
  expect "$(kubectl kustomize "$folder" | yq '[.metadata.name, (.data | length)] | join(" ")')" "argocd-cm 6"
  rm -r "$folder"
}

test_alerts_fire_and_have_runbooks() {
  local alert
  promtool test rules test/deploy/alerts.yaml
  for alert in $(yq '.groups[].rules[].alert' deploy/monitoring/alerts.yaml); do
    grep -qx "## $alert" docs/alerts.md || die "$alert has no runbook"
    as_json test/deploy/alerts.yaml | jq -e --arg alert "$alert" 'any(.tests[].alert_rule_test[]; .alertname == $alert and .exp_alerts)' ||
      die "no test sees $alert fire"
  done
}

test_manual_links_lead_somewhere() {
  local page link target
  for page in ./*.md docs/*.md; do
    [[ $page != docs/* || $page == docs/README.md ]] || grep -qF "(${page#docs/})" docs/README.md || die "the index lacks $page"
    while read -r link; do
      target=${page%/*}/${link%%#*}
      [[ $link != \#* ]] || target=$page
      [[ -e $target ]] || die "$page links to $link, which does not exist"
      [[ $link != *\#* ]] || sed -n 's/^#\+ //p' "$target" | tr -dc '[:alnum:] \n_-' | tr 'A-Z ' 'a-z-' | grep -x -- "${link#*#}" ||
        die "$page links to $link, which has no such heading"
    done < <(grep -oP '\]\(\K(?!https?:)[^)]+' "$page")
  done
}

test_manual_names_every_flag_and_value() {
  local name
  for name in $(build/bin/etcd-operator --help | grep -oP '^ {10}\K--[a-z-]+'); do
    grep -qF -- "\`$name\`" docs/operator.md || die "docs/operator.md lacks $name"
  done
  for name in $(yq 'keys[]' "$CHART/values.yaml" | grep -E '^\w+$'); do
    grep -qE "\`${name}[\`.]" docs/install.md || die "docs/install.md lacks $name"
  done
}

# The rules of the registry+v1 format, and those that the Operator Framework's validator has for a ClusterServiceVersion.
check_bundle() { # FOLDER
  local broken
  broken=$(as_json "$1"/manifests/* | jq -rs --argjson metadata "$(as_json "$1/metadata/annotations.yaml")" '
    def annotation($key): $metadata.annotations["operators.operatorframework.io.bundle.\($key).v1"];
    map(select(.kind == "ClusterServiceVersion")) as $csvs | $csvs[0] as $csv | $csv.spec.customresourcedefinitions.owned as $owned
    | {
      "media type and folders": ([annotation("mediatype", "manifests", "metadata")] == ["registry+v1", "manifests/", "metadata/"]),
      "the default channel is a channel": IN(annotation("channel.default"); annotation("channels") | split(",")[]),
      "one CSV": ($csvs | length == 1),
      "its name": ($csv.metadata.name == "\(annotation("package")).v\($csv.spec.version)"),
      "semantic versions": all($csv.spec | .version, .minKubeVersion; test("^[0-9]+([.][0-9]+){2}$")),
      "required fields": all($csv.spec | .displayName, .description, .provider.name, .install.strategy; length > 0),
      "each install mode once": ($csv.spec.installModes | (map(.type) | unique | length) == 4 and any(.supported)),
      "it owns exactly the CRDs beside it": (($owned | map([.name, .kind, .version]) | sort)
        == (map(select(.kind == "CustomResourceDefinition") | [.metadata.name, .spec.names.kind, .spec.versions[].name]) | sort)),
      "an example of each": (($csv.metadata.annotations["alm-examples"] | fromjson | map(.kind) | sort) == ($owned | map(.kind) | sort)),
      "its image is related": IN($csv.spec.install.spec.deployments[].spec.template.spec.containers[].image; $csv.spec.relatedImages[].image)
    } | to_entries[] | select(.value | not) | .key')
  expect "$broken" ""
  expect "$(sed -n 's/^LABEL //p' "$1/Dockerfile")" "$(yq '.annotations | to_entries[] | .key + "=" + .value' "$1/metadata/annotations.yaml")"
}

# OLM is not in the sandbox. This makes what it makes of a CSV for an OperatorGroup of all namespaces.
test_olm_bundle_is_well_formed_and_runs() {
  local bundle
  bundle=$(mktemp -d)
  # The selector keeps this operator off other tests' objects.
  scripts/olm-bundle "$bundle" --set "labelSelector=test=$NAMESPACE"
  check_bundle "$bundle"
  as_json "$bundle"/manifests/*.clusterserviceversion.yaml | jq --arg name "$NAMESPACE" '.spec.install.spec
    | (.permissions[] | {apiVersion: "v1", kind: "ServiceAccount", metadata: {name: .serviceAccountName}},
        ({kind: "ClusterRole", rules},
         {kind: "ClusterRoleBinding", roleRef: {kind: "ClusterRole", $name}, subjects: [{kind: "ServiceAccount", name: .serviceAccountName, namespace: $name}]}
        | . + {apiVersion: "rbac.authorization.k8s.io/v1", metadata: {$name}})),
      (.deployments[] | {apiVersion: "apps/v1", kind: "Deployment", metadata: {name}, spec}
        | .spec.template.metadata.annotations["olm.targetNamespaces"] = "")' | k create --filename -
  rm -r "$bundle"
  yq ".metadata = {\"name\": \"olm\", \"labels\": {\"test\": \"$NAMESPACE\"}} | .spec = {}" examples/cluster.yaml |
    kubectl create --namespace kube-public --filename -
  kubectl wait --namespace kube-public --for condition=Valid=False etcd/olm --timeout 3m
  kubectl delete --namespace kube-public etcd/olm "clusterrole/$NAMESPACE" "clusterrolebinding/$NAMESPACE"
}
