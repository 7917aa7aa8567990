# shellcheck shell=bash
# Where things are, and how the scripts talk to the user. Sourced first by every script.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
CHART=$ROOT/deploy/helm/etcd-operator
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/etcd-operator
export ETCD_OPERATOR_TOOLCHAIN=$CACHE/toolchain
export ETCD_OPERATOR_ETCD_DIR=$CACHE/etcd

# The minors that upstream supports are built from sandbox/etcd/MINOR/go.mod, which pins each patch. The image holds
# their programs too. The older releases are for takeovers and upgrades.
pinned_etcd() { sed -n 's|^\s*go.etcd.io/etcd/server/v3 v\([0-9.]*\).*|\1|p' "$ROOT"/sandbox/etcd/"$1"/go.mod; } # MINOR
SUPPORTED_ETCD=()
for pin in "$ROOT"/sandbox/etcd/*; do SUPPORTED_ETCD+=("$(pinned_etcd "${pin##*/}")"); done
DEFAULT_ETCD=$(pinned_etcd 3.6)
ETCD_VERSIONS=(3.1.12 3.2.17 3.3.15 3.4.23 3.5.16 "${SUPPORTED_ETCD[@]}")
# For the demo, which should build no more than it runs.
# shellcheck disable=SC2034 # for the scripts that source this
if [[ -n ${ONLY_DEFAULT_ETCD:-} ]]; then ETCD_VERSIONS=("$DEFAULT_ETCD") SUPPORTED_ETCD=("$DEFAULT_ETCD"); fi

# What is packed: the programs of this machine, or with TARGET_ARCH=arm64 those that are cross-compiled.
ARCH=${TARGET_ARCH:-amd64}
# shellcheck disable=SC2034 # for the scripts that source this
if [[ $ARCH == arm64 ]]; then
  BUILD=build/arm64 DIST=build/arm64/dist LIBRARIES=$CACHE/arm64/libraries ETCD_TOOLS=$CACHE/arm64/etcd
  BINUTILS=$CACHE/arm64/compiler/bin/aarch64-conda-linux-gnu KUBECTL=$LIBRARIES/bin/kubectl
else
  BUILD=build DIST=dist LIBRARIES=$ETCD_OPERATOR_TOOLCHAIN ETCD_TOOLS=$ETCD_OPERATOR_ETCD_DIR/path
  BINUTILS=$ETCD_OPERATOR_TOOLCHAIN/bin/x86_64-conda-linux-gnu KUBECTL=$CACHE/kubernetes/bin/kubectl
fi

TOOLS_PATH=$ROOT/sandbox:${OLD_KUBERNETES:+$CACHE/kubernetes-$OLD_KUBERNETES/bin:}$CACHE/kubernetes/bin:$ETCD_OPERATOR_ETCD_DIR/$DEFAULT_ETCD:$ETCD_OPERATOR_ETCD_DIR/path
TOOLS_PATH+=:$CACHE/tools/path:$CACHE/prometheus/bin:$CACHE/azurite/node_modules/.bin:$CACHE/node/bin:$CACHE/interop/path
[[ $PATH == "$TOOLS_PATH":* ]] || export PATH=$TOOLS_PATH:$PATH:/usr/sbin:/sbin

if [[ -t 2 && -z ${NO_COLOR:-} ]]; then BOLD=$'\e[1m' PLAIN=$'\e[0m'; else BOLD='' PLAIN=''; fi

say() { echo "$BOLD==> $*$PLAIN" >&2; }

die() { # LINE...
  printf '%s\n' "error: $1" "${@:2}" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }

digest() { sha256sum | cut -d' ' -f1; }

as_json() { yq --output-format json --indent 0 'select(. != null)' "$@"; } # [YAML_FILE...]; one line a document

# The names under which the worker and the launcher look for each minor's etcd and etcdutl.
etcd_tools() {
  local version
  for version in "${SUPPORTED_ETCD[@]}"; do printf '%s\n' "$ETCD_TOOLS"/etcd{,utl}-"${version%.*}"; done
}

render_chart() { helm template etcd-operator "$CHART" "$@"; } # [HELM_OPTION...]

show_progress() { # LOG; ends when the log or the calling script does
  local started=$SECONDS shown=$SECONDS
  while sleep 0.5 >/dev/null 2>&1 && [[ -e $1 && -d /proc/$$ ]]; do
    ((SECONDS - shown >= 15)) || continue
    shown=$SECONDS
    echo "    $((SECONDS - started)) s: $(tail -n 1 "$1" | tr -d '\r' | cut -c1-100)" >&2
  done
}

# Runs a long step, showing that it is alive, and shows its output only if it fails.
quietly() { # COMMAND...
  local log progress status=0
  log=$(mktemp)
  show_progress "$log" &
  progress=$!
  "$@" >"$log" 2>&1 </dev/null || status=$?
  kill "$progress" 2>/dev/null || true
  ((status == 0)) || tail -n 60 "$log" >&2
  rm -f "$log"
  return "$status"
}

wait_for() { # SECONDS WHAT COMMAND...
  local deadline=$((SECONDS + $1)) what=$2
  shift 2
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || die "timed out waiting for $what${LOG_DIR:+; the logs are in $LOG_DIR}"
    sleep 0.25
  done
}

OWN_CLUSTER_HINT="To use a Kubernetes that you already have, such as kind or a cloud's, see docs/install.md."

require_linux() {
  [[ $(uname -sm) == "Linux x86_64" ]] ||
    die "this needs Linux on x86-64, and this machine is $(uname -sm)." "$OWN_CLUSTER_HINT"
}

require_root_or_sudo() { # WHAT_FOR
  ((EUID != 0)) || return 0
  have sudo && { sudo -n true 2>/dev/null || sudo -v -p "$1 needs root. Password for %p: "; } && return
  die "$1 needs root, and sudo did not give it." "$OWN_CLUSTER_HINT"
}

as_root() { # COMMAND...
  if ((EUID == 0)); then
    "$@"
  else
    sudo env "PATH=$PATH" "XDG_CACHE_HOME=${CACHE%/*}" "SANDBOX_DIR=${SANDBOX_DIR:-}" \
      "ONLY_DEFAULT_ETCD=${ONLY_DEFAULT_ETCD:-}" "OLD_KUBERNETES=${OLD_KUBERNETES:-}" "$@"
  fi
}
