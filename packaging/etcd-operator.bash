# shellcheck shell=bash
_etcd_operator() {
  mapfile -t COMPREPLY < <(compgen -W "$(etcd-operator --help | grep -oE -- ' --[a-z-]+')" -- "$2")
}
complete -o default -F _etcd_operator etcd-operator
