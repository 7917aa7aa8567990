# shellcheck shell=bash
# A sandbox that lives as long as the calling script, beside any other that is running.

sandbox() { as_root "$ROOT/sandbox/sandbox" "$@"; }

# Its domain is not cluster.local, so that nothing comes to depend on that. The logs are kept in build/sandbox-logs.
start_fresh_sandbox() { # [FOLDER_OF_IMAGES]
  export SANDBOX_DIR=/var/tmp/etcd-operator-test.$$
  trap stop_fresh_sandbox EXIT
  trap 'exit 130' INT TERM HUP
  # shellcheck disable=SC2086 # a list of options
  sandbox up --domain sandbox.test ${SANDBOX_OPTIONS:-}
  sandbox load "${1:-$ROOT/dist}/etcd-operator.tar"
  sandbox load "${1:-$ROOT/dist}/etcd-launcher.tar"
}

stop_fresh_sandbox() {
  trap - EXIT
  if [[ -d $SANDBOX_DIR ]]; then
    rm -rf "$ROOT/build/sandbox-logs"
    as_root cp -r "$SANDBOX_DIR/log" "$ROOT/build/sandbox-logs" || true
  fi
  sandbox down
  SANDBOX_DIR=$SANDBOX_DIR.2 sandbox down # the other site of a test that was interrupted
  # What ran in the sandbox ran as root.
  ((EUID == 0)) || as_root chown -R "$EUID:$(id -g)" "$ROOT/build"
}
