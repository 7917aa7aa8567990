# shellcheck shell=bash
# What the other tests take for granted about the sandbox.

create_claim() { # NAME CLASS
  k create --filename - <<END
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: $1}
spec: {storageClassName: $2, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
END
}

# Each time that it starts, it appends its node's name to the file "starts" on the claim, which it serves over HTTP.
start_server() { # CLAIM NODE
  wait_for 60 "the service account" k get serviceaccount default
  k create --filename - <<END
apiVersion: v1
kind: Pod
metadata: {name: server, labels: {run: server}}
spec:
  nodeSelector: {kubernetes.io/hostname: $2}
  terminationGracePeriodSeconds: 1
  securityContext: {runAsNonRoot: true, runAsUser: 54321, runAsGroup: 54321, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: server
      image: busybox:1.28.0-glibc
      command: [sh, -c, "printf '$2 ' >>/data/starts && exec httpd -f -p 8080 -h /data"]
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumeMounts: [{name: data, mountPath: /data}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: $1}}]
END
  k wait --for condition=Ready pod/server --timeout 3m
}

serves() { # STARTS
  local address
  address=$(k get service server --output jsonpath='{.spec.clusterIP}')
  [[ $address != *:* ]] || address=[$address]
  [[ $(curl --silent --globoff --max-time 2 "http://$address:8080/starts") == "$1 " ]]
}

test_volume_follows_its_pod_and_expands() {
  local folder
  create_claim data standard
  start_server data node1
  k delete pod server
  start_server data node2
  folder=$(sandbox claim-dir "$NAMESPACE" data)
  wait_for 60 "both writes" grep -qx "node1 node2 " "$folder/starts"
  k patch pvc data --patch '{"spec": {"resources": {"requests": {"storage": "2Gi"}}}}'
  k wait --for jsonpath='{.status.capacity.storage}=2Gi' pvc/data --timeout 1m
  k delete pod/server pvc/data
  wait_for 120 "the folder to go" test ! -e "$folder"
}

test_node_loses_its_cable_its_power_and_its_disk() {
  local folder
  folder=$(sandbox local-volume "$NAMESPACE" node3)
  create_claim data local
  start_server data node3
  k expose pod server --port 8080
  wait_for 60 "the Service" serves node3

  sandbox unplug node3
  ! serves node3 || die "an unplugged node answered"
  sandbox replug node3
  wait_for 60 "the same process to answer" serves node3

  sandbox power-off node3
  sandbox power-on node3
  wait_for 120 "the pod to start again on its data" serves "node3 node3"

  k delete pod/server pvc/data "pv/$NAMESPACE"
  sandbox wipe node3
  [[ ! -e $folder ]] || die "$folder outlived its node"
  expect_refusal NotFound kubectl get node node3
  sandbox power-on node3
  wait_for 180 "node3 to come back" kubectl wait --for condition=Ready node/node3
}

test_sandbox_refuses_mistakes_by_name() {
  local folder
  expect_refusal "already running" sandbox up
  expect_refusal "there is no node 'node0'" sandbox power-off node0
  expect_refusal "--nodes must be" sandbox up --nodes many
  folder=$(mktemp -d)
  touch "$folder/settings"
  SANDBOX_DIR=$folder sandbox down
  SANDBOX_DIR=$folder expect_refusal "is not a sandbox" sandbox up
  rm "$folder/settings"
  rmdir "$folder"
}
