# shellcheck shell=bash
# What we ship of other people's work, from the records of the toolchain's packages.

# Compiled into our programs, so that no shared library shows them.
BUILT_IN_PACKAGES=(cli11 magic_enum nlohmann_json libopenssl-static ca-certificates)

# Prints "name, version, licence, folder of its package" for each package that one of the libraries comes from.
packages_of() { # LIBRARY...
  local files
  files=$(realpath "$@" | sed -n "s|^$(realpath "$LIBRARIES")/||p")
  jq -r --arg files "$files" --arg names "${BUILT_IN_PACKAGES[*]}" '
    ($files | split("\n") | INDEX(.)) as $shipped
    | select(any(.files[]; $shipped[.]) or IN(.name; $names | split(" ")[]))
    | [.name, .version, .license, .extracted_package_dir] | @tsv' "$LIBRARIES"/conda-meta/*.json
}

# The image has this machine's, or for another architecture the cross-compiler's.
glibc_version() {
  if [[ $ARCH == amd64 ]]; then getconf GNU_LIBC_VERSION | cut -d' ' -f2; else jq -r .version "${BINUTILS%/bin/*}"/conda-meta/sysroot_*.json; fi
}

# A CycloneDX SBOM. Go records in each program the modules that it was built from.
list_components() { # VERSION LIBRARY...
  {
    packages_of "${@:2}" | awk -F'\t' '{ print "conda\t" $1 "\t" $2 }'
    printf 'generic\tglibc\t%s\n' "$(glibc_version)"
    printf 'conda\tkubernetes-client\t%s\n' "$(jq -r .version "${KUBECTL%/bin/*}"/conda-meta/kubernetes-client-*.json)"
    etcd_tools | xargs -d '\n' grep -ahP '^(mod|dep)\t\S+\tv' | awk -F'\t' '{ print "golang\t" $2 "\t" $3 }'
  } | sort -u | jq -Rn --arg version "$1" '{
    bomFormat: "CycloneDX", specVersion: "1.5", version: 1,
    metadata: {component: {type: "application", name: "etcd-operator", $version}},
    components: [inputs | split("\t") | {type: "library", name: .[1], version: .[2], purl: "pkg:\(.[0])/\(.[1])@\(.[2] | @uri)"}]
  }'
}

list_licences() { # LIBRARY...
  local packages name version licence folder
  packages=$(packages_of "$@")
  echo "etcd-operator is licensed under Apache-2.0. Its image and packages also hold:"
  echo
  {
    cut -f1-3 <<<"$packages"
    printf 'etcd\t%s\tApache-2.0\n' "${SUPPORTED_ETCD[@]}"
    printf 'glibc\t%s\tLGPL-2.1-or-later (in the image; the static launcher links the toolchain'\''s)\n' "$(glibc_version)"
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
