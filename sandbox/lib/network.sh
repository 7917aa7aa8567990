# shellcheck shell=bash
# The control plane holds a bridge, and every node a cable to it. Nothing leads to the host.

choose_addresses() {
  if ((FAMILY == 4)); then
    MACHINES=10.200.0. PREFIX_LENGTH=24 PODS=10.244.0.0/16 SERVICES=10.96.0.0/16 ANYWHERE=0.0.0.0/0
    API_SERVICE=10.96.0.1
  else
    MACHINES=fd00:200:: PREFIX_LENGTH=64 PODS=fd00:244::/32 SERVICES=fd00:96::/112 ANYWHERE=::/0
    API_SERVICE=fd00:96::1
  fi
  CONTROL_PLANE=${MACHINES}1
  # shellcheck disable=SC2034 # the other files use it
  API_SERVER=https://$(url_host "$CONTROL_PLANE"):6443
}

url_host() { if [[ $1 == *:* ]]; then echo "[$1]"; else echo "$1"; fi; } # ADDRESS

node_address() { echo "${MACHINES}1${1#node}"; } # NODE

pod_subnet() { # NODE
  if ((FAMILY == 4)); then echo "10.244.${1#node}.0/24"; else echo "fd00:244:${1#node}::/64"; fi
}

# These settings belong to the network namespace, not to the host.
prepare_network_namespace() {
  ip link set lo up
  if ((FAMILY == 4)); then
    sysctl -qw net.ipv4.ip_forward=1
  else
    sysctl -qw net.ipv6.conf.all.forwarding=1 net.ipv6.conf.{all,default}.{accept_dad,disable_ipv6}=0 \
      net.ipv6.conf.{all,default}.keep_addr_on_down=1
  fi
}

route_to_pods() { ip route add "$(pod_subnet "$1")" via "$(node_address "$1")"; } # NODE

create_control_plane_network() {
  local node
  prepare_network_namespace
  sysctl -qew net.bridge.bridge-nf-call-ip{,6}tables=0
  # With an address of its own, the bridge does not take on that of a node which then leaves.
  ip link add br0 address 02:00:00:00:01:00 type bridge mcast_snooping 0
  ip address add "$CONTROL_PLANE/$PREFIX_LENGTH" dev br0
  ip link set br0 up
  # A spare port keeps the bridge up while every node is off.
  ip link add spare master br0 up type veth peer name spare-end
  ip link set spare-end up
  for node in $(nodes); do route_to_pods "$node"; done
  ip route add "$SERVICES" dev br0 # only so that packets get as far as kube-proxy's rules
}

create_node_network() { # NODE
  local peer
  prepare_network_namespace
  wait_for 60 "$1's cable" ip link show eth0
  ip address add "$(node_address "$1")/$PREFIX_LENGTH" dev eth0
  ip link set eth0 up
  ip route add "$ANYWHERE" via "$CONTROL_PLANE"
  ip route add unreachable "$(pod_subnet "$1")" # each living pod has a narrower route
  for peer in $(nodes); do [[ $peer == "$1" ]] || route_to_pods "$peer"; done
}

remove_cable() { on_network ip link delete "$1" 2>/dev/null || true; } # NODE

connect_cable() { # NODE
  remove_cable "$1"
  on_network ip link add "$1" master br0 up type veth \
    peer name eth0 address "02:00:00:00:00:0${1#node}" netns "$(init_pid "$1")"
}

set_cable() { # NODE up|down
  is_on "$1" || die "$1 is powered off"
  on_network ip link set "$1" "$2"
}

unplug() { set_cable "$1" down; }
replug() { set_cable "$1" up; }

start_kube_proxy() { # MACHINE NODE_NAME
  local mode=nftables
  [[ -z ${OLD_KUBERNETES:-} ]] || mode=iptables
  spawn "$1-proxy" kube-proxy --kubeconfig "$KUBECONFIG" --hostname-override "$2" --proxy-mode $mode \
    --cluster-cidr "$PODS" --conntrack-max-per-core 0 --oom-score-adj 0 --iptables-sync-period 5m \
    --healthz-bind-address '' --metrics-bind-address ''
}

api_answers_on_its_service() { API_SERVER=https://$(url_host "$API_SERVICE") api GET /readyz --max-time 1; }
