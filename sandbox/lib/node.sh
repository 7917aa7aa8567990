# shellcheck shell=bash
# A node: containerd, a kubelet and kube-proxy. $DIR/NODE/disk is all that survives its power going off.

write_node_config() { # NODE
  local home=$DIR/$1 minor no_resizing=
  # Without cgroupsPerQOS, it can crash the kubelet when a pod is deleted by force. Before 1.33 it is off anyway.
  IFS=. read -r _ minor _ <<<"${OLD_KUBERNETES:-1.33}"
  ((minor < 33)) || no_resizing='InPlacePodVerticalScaling: false'
  mkdir -p "$home/cni"
  cat >"$home/cni/10-pods.conflist" <<END
{
  "cniVersion": "1.0.0",
  "name": "pods",
  "plugins": [{
    "type": "ptp",
    "ipam": {"type": "host-local", "subnet": "$(pod_subnet "$1")", "routes": [{"dst": "$ANYWHERE"}], "dataDir": "/run/ipam"}
  }]
}
END
  cat >"$home/containerd.toml" <<END
version = 2
disabled_plugins = [$UNUSED_PLUGINS]
[grpc]
address = "$home/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$PAUSE_IMAGE"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
stats_collect_period = 300
cni = { bin_dir = "/usr/lib/cni", conf_dir = "$home/cni" }
END
  cat >"$home/kubelet.yaml" <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
featureGates:
  KubeletInUserNamespace: true # tolerates a missing CAP_SYS_RESOURCE
  $no_resizing
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
makeIPTablesUtilChains: false
volumePluginDir: /var/lib/kubelet/volume-plugins
staticPodPath: /var/lib/manifests
clusterDNS: ["$CONTROL_PLANE"]
clusterDomain: $DOMAIN
resolvConf: ""
nodeLeaseDurationSeconds: 16 # renewed every quarter of this
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100 # nothing could be pulled again
volumeStatsAggPeriod: 30s # how soon a full emptyDir is evicted
END
}

# The kubelet insists on setting these. It gets private copies, and the host keeps its own values.
shield_host_settings() {
  local folder setting copy
  for folder in /proc/sys/vm /proc/sys/kernel; do mount --bind -o ro $folder $folder; done
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    [[ -e /proc/sys/${setting%=*} ]] || continue
    copy=/run/${setting//[\/=]/_}
    echo "${setting#*=}" >"$copy"
    mount --bind "$copy" "/proc/sys/${setting%=*}"
  done
}

# containerd answers ctr before it answers a kubelet, which exits if it comes too early. This is an empty gRPC request.
runtime_serves() { # NODE
  head -c 5 /dev/zero | curl --silent --max-time 5 --noproxy '*' --http2-prior-knowledge --unix-socket "$DIR/$1/containerd.sock" \
    --header 'content-type: application/grpc' --data-binary @- --dump-header - --output /dev/null \
    http://localhost/runtime.v1.RuntimeService/Version | grep '^grpc-status: 0'
}

boot_node() { # NODE
  local node=$1 home=$DIR/$1
  mount_own_cgroups
  mount --bind "$home/disk/lib" /var/lib
  mount --bind "$home/disk/log" /var/log
  mount -t tmpfs tmpfs /run
  shield_host_settings
  mount --make-rshared /
  create_node_network "$node"
  spawn "$node-containerd" containerd --config "$home/containerd.toml"
  wait_for 120 "containerd on $node" runtime_serves "$node"
  catch_up_on_images "$node"
  spawn "$node-kubelet" kubelet --config "$home/kubelet.yaml" --kubeconfig "$KUBECONFIG" \
    --node-ip "$(node_address "$node")" --node-labels "topology.kubernetes.io/zone=zone${node#node}" \
    --container-runtime-endpoint "unix://$home/containerd.sock" --housekeeping-interval 55s
  touch "$home/booted"
  # A connection begun before the address is usable never completes, and would take two minutes to fail.
  wait_for 86400 "$node to register" curl --config "$DIR/curlrc" --connect-timeout 2 "$API_SERVER/api/v1/nodes/$node"
  start_kube_proxy "$node" "$node"
}

power_on() { # NODE
  local disk=$DIR/$1/disk
  is_on "$1" && return
  mkdir -p "$disk"/{lib/manifests,log,images}
  [[ -d $disk/lib/containerd ]] || copy_image_store "$disk/lib/containerd"
  write_node_config "$1"
  rm -f "$DIR/$1/booted"
  start_machine "$1" boot_node
  connect_cable "$1"
  wait_for 180 "$1 to boot" test -e "$DIR/$1/booted"
}

# The cable goes first: a machine that loses power does not close its connections.
power_off() { # NODE
  remove_cable "$1"
  stop_machine "$1"
}

wipe() { # NODE [--keep-object]
  [[ ${2:---keep-object} == --keep-object ]] || die "wipe has no option '$2'"
  power_off "$1"
  rm -rf "${DIR:?}/$1/disk"
  [[ -n ${2:-} ]] || on_network kubectl delete node "$1" --ignore-not-found >/dev/null
}

nodes_are_ready() {
  api GET /api/v1/nodes | jq -e --argjson count "$NODE_COUNT" '
    [.items[] | select(.spec.taints == null) | .status.conditions[] | select(.type == "Ready" and .status == "True")]
    | length == $count'
}
