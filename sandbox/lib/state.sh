# shellcheck shell=bash
# The state folder, and the machines (the control plane and the nodes) that run from it.
# A machine is a set of namespaces: killing its first process ends all that runs in it.

DIR=$(realpath -m "${SANDBOX_DIR:-/var/tmp/etcd-operator-sandbox}")
LOG_DIR=$DIR/log
export SANDBOX_DIR=$DIR KUBECONFIG=$DIR/kubeconfig KUBECACHEDIR=$DIR/kubectl-cache

create_state() {
  [[ $DIR =~ ^[A-Za-z0-9/._-]{1,70}$ ]] ||
    die "SANDBOX_DIR holds sockets, so it must be a plain path of at most 70 characters, not '$DIR'"
  [[ ! $DIR =~ ^/(run|var/lib|var/log)/ ]] || die "nodes have their own ${BASH_REMATCH[0]}, so SANDBOX_DIR cannot be in it"
  [[ ! -e $DIR || (-O $DIR && -z $(ls -A "$DIR")) ]] || die "$DIR exists and is not a sandbox; set SANDBOX_DIR to a new folder"
  install -d -m 700 "$DIR"
  mkdir "$LOG_DIR"
  printf '%s\n' "NODE_COUNT=$NODE_COUNT" "DOMAIN=$DOMAIN" "FAMILY=$FAMILY" "ETCD_VERSIONS=(${ETCD_VERSIONS[*]})" >"$DIR/settings"
  load_settings
}

load_settings() {
  # shellcheck source=/dev/null
  source "$DIR/settings"
  choose_addresses
}

nodes() { seq -f 'node%g' "$NODE_COUNT"; }

check_node() { [[ $1 == node[1-$NODE_COUNT] ]] || die "there is no node '$1'; the nodes are $(nodes | xargs)"; }

spawn() { "${@:2}" >>"$LOG_DIR/$1.log" 2>&1 </dev/null & } # LOG COMMAND...

# The first process of a machine collects orphans for as long as it lives.
stay_as_init() { while :; do sleep infinity & wait || true; done; }

# Called by a machine's first process before it mounts its own /proc: only the host's shows its outer ID.
record_init_pid() { # MACHINE
  local pid _
  read -r pid _ </proc/self/stat
  echo "$pid" >"$DIR/$1/pid"
}

init_pid() { echo "$(<"$DIR/$1/pid")"; } # MACHINE

# IDs are reused, so the process must also be in this sandbox's cgroup.
is_on() { # MACHINE
  [[ -s $DIR/$1/pid ]] && grep -qsF "/$(cgroup_name)/$1" "/proc/$(init_pid "$1")/cgroup"
}

is_running() { is_on control-plane; }

on_network() { nsenter --target "$(init_pid control-plane)" --net -- "$@"; }

start_machine() { # MACHINE FUNCTION
  mkdir -p "$DIR/$1"
  rm -f "$DIR/$1/pid"
  spawn "$1" "$SELF" _enter_machine "$@"
  wait_for 60 "$1 to start" test -s "$DIR/$1/pid"
}

enter_machine() { # MACHINE FUNCTION
  join_cgroup "$1"
  cd /
  # setsid forks the first process and leaves, so nothing from outside the machine stays in its cgroup.
  exec unshare --mount --pid --net --uts --ipc --cgroup setsid --fork "$SELF" _boot_machine "$@"
}

boot_machine() { # MACHINE FUNCTION
  record_init_pid "$1"
  mount -t proc proc /proc
  echo "$1" >/proc/sys/kernel/hostname
  unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY NOTIFY_SOCKET
  export GOGC=300 # memory is cheaper here than processor time
  "$2" "$1"
  stay_as_init
}

stop_machine() { # MACHINE
  is_on "$1" || return 0
  local pid
  pid=$(init_pid "$1")
  kill -KILL "$pid"
  wait_for 120 "$1 to stop" test ! -e "/proc/$pid/ns/pid"
  remove_cgroups "$1"
  rm "$DIR/$1/pid"
}

# Far cheaper than starting kubectl.
api() { # METHOD PATH [CURL_ARGUMENT...]
  local type=application/json enter=(on_network)
  [[ $1 != PATCH ]] || type=application/merge-patch+json
  [[ $$ != 1 ]] || enter=() # the control plane is there already
  "${enter[@]}" curl --config "$DIR/curlrc" --request "$1" --header "Content-Type: $type" "${@:3}" "$API_SERVER$2"
}
