# shellcheck shell=bash
# Builds container images, in the format of `docker save`, with tar and jq alone.

# ldd cannot load another architecture's programs, so this follows their headers.
foreign_libraries_of() { # PROGRAM...
  local queue=("$@") index name folder sysroot
  local -A seen=()
  sysroot=$("$BINUTILS-gcc" --print-sysroot)
  for ((index = 0; index < ${#queue[@]}; index++)); do
    for name in $("$BINUTILS-readelf" --dynamic "${queue[index]}" | grep -oP 'NEEDED.*\[\K[^]]+'); do
      [[ -z ${seen[$name]:-} ]] || continue
      for folder in "$sysroot/lib64" "$LIBRARIES/lib"; do [[ ! -e $folder/$name ]] || seen[$name]=$folder/$name; done
      queue+=("${seen[$name]:?this shared library is missing}")
    done
  done
  ((${#seen[@]} == 0)) || printf '%s\n' "${seen[@]}" | sort
}

# Prints the shared libraries that the programs load, the dynamic loader among them.
libraries_of() { # PROGRAM...
  local listing
  [[ $ARCH == amd64 ]] || { foreign_libraries_of "$@" && return; }
  listing=$(ldd "$@" 2>/dev/null) || true # static programs make it fail
  [[ $listing != *"not found"* ]] || die "a shared library is missing:" "$(grep 'not found' <<<"$listing")"
  awk '/^\t/ { for (i = 1; i <= NF; i++) if ($i ~ /^\//) print $i }' <<<"$listing" | sort -u
}

# Libraries go where the loader looks by default, so the image needs no loader cache.
add_libraries() { # FOLDER LIBRARY...
  local folder=$1 library
  for library in "${@:2}"; do
    case $library in
      */ld-linux-aarch64*) install -D "$library" "$folder/lib/${library##*/}" && ln -sfn usr/lib "$folder/lib64" ;;
      */ld-linux-*) install -D "$library" "$folder/lib64/${library##*/}" ;;
      *) install -D "$library" "$folder/usr/lib/${library##*/}" ;;
    esac
  done
}

add_program() { # FOLDER PROGRAM PATH_IN_IMAGE
  local needed
  install -D "$2" "$1/$3"
  mapfile -t needed < <(libraries_of "$2")
  add_libraries "$1" "${needed[@]}"
}

add_name_service() { # FOLDER
  install -d "$1/etc"
  echo "hosts: files dns" >"$1/etc/nsswitch.conf"
}

# The same files always give the same layer, so runtimes unpack it only once.
pack_layer() { # FOLDER LAYER
  tar -C "$1" --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner --mode=a+rX -cf "$2" .
  digest <"$2" >"$2.sha256"
}

pack_image() { # ARCHIVE NAME CONFIG_JSON LAYER...
  local archive=$1 name=$2 config=$3 work layer digests=() id
  work=$(mktemp -d)
  for layer in "${@:4}"; do
    digests+=("$(<"$layer.sha256")")
    ln -s "$(realpath "$layer")" "$work/${digests[-1]}.tar"
  done
  jq -n --argjson config "$config" --arg arch "$ARCH" '{
    architecture: $arch, os: "linux",
    config: ({Env: ["PATH=/usr/local/bin:/usr/bin:/bin"]} + $config),
    rootfs: {type: "layers", diff_ids: $ARGS.positional | map("sha256:" + .)}
  }' --args "${digests[@]}" >"$work/config"
  id=$(digest <"$work/config")
  mv "$work/config" "$work/$id.json"
  jq -n --arg name "$name" --arg id "$id" \
    '[{Config: "\($id).json", RepoTags: [$name], Layers: $ARGS.positional | map(. + ".tar")}]' \
    --args "${digests[@]}" >"$work/manifest.json"
  tar -C "$work" --dereference --mtime=@0 --owner=0 --group=0 --numeric-owner -cf "$archive.partial" \
    manifest.json "$id.json" "${digests[@]/%/.tar}"
  mv "$archive.partial" "$archive"
  rm -r "$work"
}
