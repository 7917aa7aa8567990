# shellcheck shell=bash
# The stock images are packed and unpacked once, into a containerd store that every node starts from.

PAUSE_IMAGE=sandbox.invalid/pause:1
# One would load a kernel module, and the other write to the host's /opt.
UNUSED_PLUGINS="'io.containerd.snapshotter.v1.aufs', 'io.containerd.internal.v1.opt'"

add_shell() { # FOLDER
  add_program "$1" "$(command -v busybox)" bin/busybox
  chroot "$1" /bin/busybox --install -s /bin
}

import_folder() { # WORK NAME CONFIG_JSON; takes WORK/files
  add_name_service "$1/files"
  install -d -m 1777 "$1/files/tmp"
  pack_layer "$1/files" "$1/layer"
  pack_image "$1/image.tar" "$2" "$3" "$1/layer"
  ctr --address "$1/containerd.sock" --namespace k8s.io images import "$1/image.tar"
  rm -r "$1/files"
}

# Runs as the first process of its own namespaces, so its containerd ends with it.
build_image_store() { # WORK
  local work=$1 version program containerd
  mount -t tmpfs tmpfs /run
  ln -s "$work" /run/work # a socket's path must be short
  printf '%s\n' 'version = 2' "disabled_plugins = [$UNUSED_PLUGINS, 'io.containerd.grpc.v1.cri']" >"$work/containerd.toml"
  containerd --config "$work/containerd.toml" --root "$work/store" --address /run/work/containerd.sock &
  containerd=$!
  wait_for 60 containerd ctr --address /run/work/containerd.sock version

  add_shell "$work/files"
  import_folder /run/work $PAUSE_IMAGE '{"Entrypoint": ["/bin/sleep", "2147483647"]}'
  add_shell "$work/files"
  import_folder /run/work busybox:1.28.0-glibc '{"Cmd": ["sh"]}'
  for version in "${ETCD_VERSIONS[@]}"; do
    for program in "$ETCD_OPERATOR_ETCD_DIR/$version"/etcd*; do
      add_program "$work/files" "$program" "usr/local/bin/${program##*/}"
    done
    mkdir -p "$work"/files/var/{etcd,lib/etcd}
    # The official images lost their shell in the course of 3.4.
    [[ $version != 3.[123].* ]] || add_shell "$work/files"
    import_folder /run/work "quay.io/coreos/etcd:v$version" '{"Cmd": ["/usr/local/bin/etcd"]}'
  done
  kill "$containerd"
  wait "$containerd"
}

image_store() {
  local recipe
  recipe=$({ containerd --version && echo "${ETCD_VERSIONS[*]}" && declare -f add_shell import_folder build_image_store; } | digest)
  echo "$CACHE/sandbox-images/${recipe:0:12}"
}

prepare_image_store() (
  store=$(image_store)
  mkdir -p "${store%/*}"
  exec {lock}>"$store.lock"
  flock "$lock"
  [[ ! -d $store ]] || exit 0
  say "Packing the images of etcd ${ETCD_VERSIONS[*]} and busybox"
  rm -rf "$store.partial"
  mkdir "$store.partial"
  quietly unshare --mount --pid --net --fork --kill-child --mount-proc "$SELF" _build_image_store "$store.partial"
  mv "$store.partial/store" "$store"
  rm -r "$store.partial"
)

# Layers never change, so nodes share them as hard links. Only the databases are written to.
copy_image_store() { # DESTINATION
  local store database
  prepare_image_store # the recipe may have changed since the sandbox started
  store=$(image_store)
  cp --archive --link "$store" "$1" 2>/dev/null || { rm -rf "$1" && cp --archive "$store" "$1"; }
  find "$store" -maxdepth 2 -name '*.db' -printf '%P\n' | while read -r database; do
    cp --remove-destination "$store/$database" "$1/$database"
  done
}

node_ctr() { ctr --address "$DIR/$1/containerd.sock" --namespace k8s.io "${@:2}"; } # NODE ARGUMENT...

# $DIR/images holds what was loaded and tagged, in order, so that a node that was off or wiped catches up.
catch_up_on_images() ( # NODE
  exec {lock}>"$DIR/$1/images.lock"
  flock "$lock"
  shopt -s nullglob
  for entry in "$DIR"/images/*; do
    done_mark=$DIR/$1/disk/images/${entry##*/}
    [[ ! -e $done_mark ]] || continue
    if [[ $entry == *.tar ]]; then
      node_ctr "$1" images import "$entry" >/dev/null || exit
    else
      read -r image name <"$entry"
      node_ctr "$1" images tag --force "$image" "$name" >/dev/null || exit
    fi
    touch "$done_mark"
  done
)

distribute() { # FILE tar|tag
  local entry node job jobs=() status=0
  entry=$DIR/images/$(date +%s%N).$2
  mkdir -p "$DIR/images"
  mv "$1" "$entry"
  for node in $(nodes); do
    is_on "$node" || continue
    catch_up_on_images "$node" &
    jobs+=($!)
  done
  for job in "${jobs[@]}"; do wait "$job" || status=1; done
  ((status == 0)) || rm "$entry"
  return $status
}

names_in_archive() { tar -xOf "$1" manifest.json 2>/dev/null | jq -c '[.[].RepoTags[]?]' || true; }

load_image() { # ARCHIVE
  local earlier entry names
  [[ -f $1 ]] || die "there is no image archive $1"
  earlier=$(compgen -G "$DIR/images/*.tar") || true
  cp "$1" "$DIR/incoming.$$"
  distribute "$DIR/incoming.$$" tar || die "could not load $1"
  # Earlier builds of the same image would only fill the disk, unless a tag refers to one.
  names=$(names_in_archive "$1")
  [[ -n $names && -z $(compgen -G "$DIR/images/*.tag") ]] || return 0
  for entry in $earlier; do [[ $(names_in_archive "$entry") != "$names" ]] || rm "$entry"; done
}

# containerd knows an image only by the full name that Kubernetes would pull.
full_image_name() {
  local name=$1
  [[ $name == */* ]] || name=library/$name
  [[ ${name%%/*} == *[.:]* || $name == localhost/* ]] || name=docker.io/$name
  [[ ${name##*/} == *[:@]* ]] || name+=:latest
  echo "$name"
}

tag_image() { # IMAGE NEW_NAME
  echo "$(full_image_name "$1") $(full_image_name "$2")" >"$DIR/incoming.$$"
  distribute "$DIR/incoming.$$" tag || die "could not tag $1"
}
