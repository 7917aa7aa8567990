# shellcheck shell=bash
# The API server and its store, the controllers, the scheduler and DNS.

write_credentials() {
  local token
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365 -subj /CN=sandbox \
    -addext "subjectAltName=IP:$CONTROL_PLANE,IP:$API_SERVICE,DNS:kubernetes.default.svc,DNS:kubernetes.default.svc.$DOMAIN" \
    -keyout "$DIR/tls.key" -out "$DIR/tls.crt" 2>>"$LOG_DIR/control-plane.log"
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >"$DIR/tokens.csv"
  printf '%s\n' silent show-error fail globoff 'noproxy "*"' "cacert $DIR/tls.crt" "oauth2-bearer $token" >"$DIR/curlrc"
  install -m 600 /dev/stdin "$KUBECONFIG" <<END
apiVersion: v1
kind: Config
clusters:
  - name: sandbox
    cluster:
      server: "$API_SERVER"
      certificate-authority-data: $(base64 --wrap 0 "$DIR/tls.crt")
users:
  - name: admin
    user: {token: "$token"}
contexts:
  - name: sandbox
    context: {cluster: sandbox, user: admin}
current-context: sandbox
END
}

# The 30 s cache, of negative answers too, is what kubeadm installs, and so what the operator must live with.
write_dns_config() {
  cat >"$DIR/control-plane/Corefile" <<END
$DOMAIN in-addr.arpa ip6.arpa {
  kubernetes {
    kubeconfig $KUBECONFIG sandbox
    pods insecure
    ttl 30
  }
  cache 30
}
. {
  template ANY ANY {
    rcode NXDOMAIN
  }
}
END
  printf '%s\n' "nameserver $CONTROL_PLANE" "search svc.$DOMAIN $DOMAIN" "options ndots:5" >"$DIR/resolv.conf"
}

start_control_plane() {
  mkdir -p "$DIR/control-plane/store"
  write_credentials
  write_dns_config
  start_machine control-plane boot_control_plane
  wait_for 180 "the API server" api GET /readyz
}

# The store's ports are unusual, so that a test can run an etcd of its own on this network.
start_api_server() {
  local store=$DIR/control-plane/store
  mount -t tmpfs tmpfs "$store"
  spawn store etcd --data-dir "$store/etcd" --listen-peer-urls http://127.0.0.1:6380 \
    --listen-client-urls http://127.0.0.1:6379 --advertise-client-urls http://127.0.0.1:6379 --log-level warn
  wait_for 60 "the API server's store" curl --fail --silent http://127.0.0.1:6379/health
  spawn apiserver kube-apiserver --etcd-servers http://127.0.0.1:6379 \
    --bind-address "$CONTROL_PLANE" --advertise-address "$CONTROL_PLANE" --service-cluster-ip-range "$SERVICES" \
    --tls-cert-file "$DIR/tls.crt" --tls-private-key-file "$DIR/tls.key" --token-auth-file "$DIR/tokens.csv" \
    --authorization-mode RBAC --enable-admission-plugins OwnerReferencesPermissionEnforcement \
    --service-account-issuer "$API_SERVER" --service-account-key-file "$DIR/tls.crt" \
    --service-account-signing-key-file "$DIR/tls.key" --kubelet-preferred-address-types InternalIP \
    --enable-priority-and-fairness=false --profiling=false
  echo $! >"$DIR/control-plane/apiserver.pid"
  wait_for 180 "the API server" api GET /readyz
}

# Its ID is that within the control plane.
signal_api_server() { # SIGNAL
  nsenter --target "$(init_pid control-plane)" --pid -- kill "-$1" "$(<"$DIR/control-plane/apiserver.pid")"
}

boot_control_plane() {
  local client=(--kubeconfig "$KUBECONFIG" --kube-api-qps 200 --kube-api-burst 400 --leader-elect=false --secure-port 0)
  create_control_plane_network
  start_api_server
  # Kubelets report every 4 s, so a node is given up after five missed reports.
  spawn controller-manager kube-controller-manager "${client[@]}" \
    --service-account-private-key-file "$DIR/tls.key" --root-ca-file "$DIR/tls.crt" \
    --node-monitor-grace-period 20s --node-monitor-period 2s --flex-volume-plugin-dir "$DIR/control-plane/plugins" \
    --controllers '*,-attachdetach,-horizontalpodautoscaling,-csrsigning,-csrapproving,-csrcleaner,-ttl'
  spawn scheduler kube-scheduler "${client[@]}"
  spawn dns coredns -conf "$DIR/control-plane/Corefile"
  spawn storage run_storage_provisioner
  # With a proxy of its own, this network reaches Services whichever node is off. A proxy must name a Node.
  wait_for 180 "node1 to register" api GET /api/v1/nodes/node1
  start_kube_proxy control-plane node1
}
