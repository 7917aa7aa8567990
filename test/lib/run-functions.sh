# shellcheck shell=bash
# Runs each function whose name starts with "test_" through the caller's run_test, and reports as GoogleTest would.

run_functions() { # REGEX
  local tests name log started status failures=0
  mapfile -t tests < <(compgen -A function test_ | grep -E "$1")
  ((${#tests[@]} > 0)) || die "no test matches '$1'"
  log=$(mktemp)
  for name in "${tests[@]}"; do
    started=$SECONDS
    set +e # not `if` or `||`, which would turn errexit off inside the test
    run_test "$name" &>"$log"
    status=$?
    set -e
    printf '%-4s  %4d s  %s\n' "$( ((status == 0)) && echo ok || echo FAIL)" $((SECONDS - started)) "${name#test_}"
    ((status == 0)) || { cat "$log" && failures=$((failures + 1)); }
    [[ -z ${TEST_RESULTS_DIR:-} ]] || jq -n --arg name "$name" --argjson status "$status" \
      '{testsuites: [{testsuite: [{$name, result: "COMPLETED", failures: ($status != 0)}]}]}' >"$TEST_RESULTS_DIR/$name.json"
  done
  rm "$log"
  ((failures == 0))
}
