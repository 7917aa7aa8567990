# shellcheck shell=bash
# What we ship of other people's work, from the records of the toolchain's packages.

# Compiled into our programs, so that no shared library shows them.
BUILT_IN_PACKAGES=(cli11 nlohmann_json libopenssl-static ca-certificates)

# Prints "name, version, licence, folder of its package" for each package that one of the libraries comes from.
packages_of() { # LIBRARY...
  local files
  files=$(realpath "$@" | sed -n "s|^$(realpath "$ETCD_OPERATOR_TOOLCHAIN")/||p")
  jq -r --arg files "$files" --arg names "${BUILT_IN_PACKAGES[*]}" '
    ($files | split("\n") | INDEX(.)) as $shipped
    | select(any(.files[]; $shipped[.]) or IN(.name; $names | split(" ")[]))
    | [.name, .version, .license, .extracted_package_dir] | @tsv' "$ETCD_OPERATOR_TOOLCHAIN"/conda-meta/*.json
}

list_licences() { # LIBRARY...
  local packages name version licence folder
  packages=$(packages_of "$@")
  echo "etcd-operator is licensed under Apache-2.0. Its image and packages also hold:"
  echo
  {
    cut -f1-3 <<<"$packages"
    printf 'etcd\t%s\tApache-2.0\n' "${SUPPORTED_ETCD[@]}"
    printf 'glibc\t%s\tLGPL-2.1-or-later (in the image; the static launcher links the toolchain'\''s)\n' "$(getconf GNU_LIBC_VERSION | cut -d' ' -f2)"
  } | sort | awk -F'\t' '{ printf "%-32s %-14s %s\n", $1, $2, $3 }'
  while IFS=$'\t' read -r name version licence folder; do
    printf '\n======== %s %s: %s\n\n' "$name" "$version" "$licence"
    if [[ -d $folder/info/licenses ]]; then
      find "$folder/info/licenses" -type f -print0 | sort -z | xargs -0 cat
    else
      echo "Its package gave no text."
    fi
  done <<<"$packages"
}
