# shellcheck shell=bash
# The CRDs, the chart, the plain manifests and the image.

# Prints what the API server would store.
admit() { # YAML_AFTER_METADATA
  k create --dry-run=server --output json --filename - <<END
apiVersion: etcd.database.coreos.com/v1beta2
kind: EtcdCluster
metadata: {name: c}
$1
END
}

can() { # NAMESPACE VERB RESOURCE
  kubectl auth can-i --as "system:serviceaccount:$NAMESPACE:etcd-operator" --namespace "$@" 2>/dev/null || true
}

install_chart() { helm upgrade --install etcd-operator "$CHART" --namespace "$NAMESPACE" --set replicaCount=0 "$@"; }

test_crd_refuses_mistakes_by_name() {
  expect_refusal spec.size admit 'spec: {size: 0}'
  expect_refusal spec.size admit 'spec: {size: three}'
  expect_refusal spec.version admit 'spec: {size: 3, version: 3.10}'
  expect_refusal "all three parts" admit 'spec: {size: 3, version: "3.5"}'
  expect_refusal "must be Retain or Delete" admit 'spec: {size: 3, volumeRetention: Keep}'
}

test_crd_keeps_other_spellings() {
  local spec='{"Size":3,"pod":{"clusterDomain":".x","resources":{"limits":{"cpu":1}}},"service":{"type":"nodeport"},"tls":{"auto":{}}}'
  expect "$(admit "spec: $spec" | jq -cS .spec)" "$spec"
}

test_crd_takes_what_the_original_stored() {
  admit 'spec: {size: 3, version: 3.2.13, repository: quay.io/coreos/etcd, pod: {ClusterDomain: "", resources: {}}}' |
    k create --filename -
  k patch etcd c --subresource status --type merge --patch '{"status": {"phase": "", "members": {}, "size": 3,
    "targetVersion": "", "conditions": [{"type": "Available", "status": "True", "reason": "Cluster available"}]}}'
  k scale etcd c --replicas 5
  expect "$(k get etcd c --output jsonpath='{.spec.size} {.status.conditions[0].reason}')" "5 Cluster available"
}

test_crds_describe_every_field() {
  expect "$(kubectl create --dry-run=client --output json --filename deploy/crds | jq -r '
    .spec.versions[].schema.openAPIV3Schema | recurse(.properties[]?, .items?; . != null) | .properties // {}
    | del(.metadata, .apiVersion, .kind, .spec, .status) | to_entries[] | select(.value.description == null) | .key')" ""
}

test_chart_stays_in_its_namespace() {
  install_chart
  expect "$(can "$NAMESPACE" delete pods)" yes
  expect "$(can "$NAMESPACE" list secrets)" no
  expect "$(can default get pods)" no
  expect "$(k get role etcd-operator --output json | jq '[.rules | .. | strings | select(. == "*")] | length')" 0
  helm uninstall etcd-operator --namespace "$NAMESPACE"
  kubectl get --filename deploy/crds
}

test_chart_takes_the_older_lock_where_there_is_one() {
  install_chart
  expect "$(can "$NAMESPACE" update endpoints)" no
  k create --filename - <<<'{apiVersion: v1, kind: Endpoints, metadata: {name: etcd-operator}}'
  install_chart
  expect "$(can "$NAMESPACE" update endpoints)" yes
}

test_chart_lets_the_operator_release_a_secret() {
  install_chart
  k create --filename - <<END
apiVersion: v1
kind: Secret
metadata:
  name: ca
  ownerReferences: [$(k get serviceaccount etcd-operator --output json | jq -c '{apiVersion, kind} + (.metadata | {name, uid})')]
END
  k patch secret ca --as "system:serviceaccount:$NAMESPACE:etcd-operator" --patch '{"metadata": {"ownerReferences": null}}'
}

test_chart_serves_other_namespaces() {
  install_chart --set 'watchNamespaces={default}' --set rbac.tenantRole=true
  expect "$(can default delete pods)" yes
  expect "$(can kube-system get pods)" no
  kubectl create rolebinding "$NAMESPACE" --namespace default --role etcd-operator-tenant --user "$NAMESPACE"
  expect "$(kubectl auth can-i --as "$NAMESPACE" --namespace default create etcdrestores)" yes
  expect_refusal no kubectl auth can-i --as "$NAMESPACE" --namespace default get secrets
  kubectl delete rolebinding "$NAMESPACE" --namespace default
  install_chart --set clusterWide=true
  expect "$(can kube-system get pods)" yes
  helm uninstall etcd-operator --namespace "$NAMESPACE"
}

test_chart_refuses_mistakes_by_name() {
  expect_refusal replicas helm template "$CHART" --set replicas=2
  expect_refusal imageRegistry helm template "$CHART" --set imageRegistry=https://mirror.test
  expect_refusal "only one of" helm template "$CHART" --set 'clusterWide=true,watchNamespaces={a}'
}

test_chart_takes_a_selector_in_each_form() {
  selector() { render_chart "$@" | grep -oP -- '--selector=\K[^"]+'; }
  expect "$(selector --set labelSelector=a=b)" a=b
  expect "$(selector --set labelSelector.a=true,labelSelector.c=1)" a=true,c=1
  expect "$(selector --set-json 'labelSelector={"matchLabels": {"a": "b"}, "matchExpressions": [
    {"key": "c", "operator": "NotIn", "values": ["d", "e"]}, {"key": "f", "operator": "DoesNotExist"}]}')" 'a=b,c notin (d,e),!f'
}

test_chart_moves_its_image_to_a_mirror() {
  local digest
  digest=sha256:$(digest </dev/null)
  image() { render_chart --set imageRegistry=m.test/team/ "$@" | yq 'select(.kind == "Deployment") | .spec.template.spec.containers[0].image'; }
  expect "$(image --set "image.repository=host:5000/a/operator,image.digest=$digest")" "m.test/team/a/operator@$digest"
  expect "$(image --set image.repository=a/operator)" m.test/team/a/operator:dev
  expect "$(image --set image.repository=m.test/team/operator)" m.test/team/operator:dev
}

test_image_runs_as_any_user_without_a_shell() {
  helm install etcd-operator "$CHART" --namespace "$NAMESPACE" --set podSecurityContext.runAsUser=1000770000
  k rollout status deployment/etcd-operator --timeout 3m
  k exec deployment/etcd-operator -- etcd-restore-operator --version
  k exec deployment/etcd-operator -- "etcdutl-${DEFAULT_ETCD%.*}" version
  expect_refusal "no such file" k exec deployment/etcd-operator -- /bin/sh -c true
}

test_plain_manifests_install() {
  k apply --kustomize deploy/kustomize
  expect "$(can "$NAMESPACE" delete pods)" yes
  k rollout status deployment/etcd-operator --timeout 3m
}
