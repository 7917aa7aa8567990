# shellcheck shell=bash
# Each sandbox has a cgroup of its own, and each machine one below that, which it sees as the root.
# $DIR/cgroups lists the sandbox's folders: one for each hierarchy of v1, or the single one of v2.

cgroup_name() { echo "etcd-sandbox-$(cksum <<<"$DIR" | cut -d' ' -f1)"; }

has_cgroup_v2() { [[ -e /sys/fs/cgroup/cgroup.controllers ]]; }

cgroup_v1_mounts() { awk '$3 == "cgroup" && $2 ~ "^/sys/fs/cgroup/" { print $2, $4 }' /proc/mounts; }

# The caller's own cgroup in each hierarchy, so that its limits bind the sandbox too.
cgroup_v1_parents() {
  local mount options _ controllers path
  while read -r mount options; do
    while IFS=: read -r _ controllers path; do
      [[ -n $controllers && ,$options, == *,$controllers,* ]] || continue
      # A container may be shown only its own part of the hierarchy.
      if [[ -d $mount$path ]]; then echo "$mount${path%/}"; else echo "$mount"; fi
    done </proc/self/cgroup
  done < <(cgroup_v1_mounts)
}

# A v2 cgroup that holds processes cannot pass controllers on, so take the nearest ancestor that does.
cgroup_v2_parent() {
  local folder
  folder=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)
  while [[ $folder == /sys/fs/cgroup* ]]; do
    if [[ $(grep -sowE 'cpu|memory|pids' "$folder/cgroup.subtree_control" | wc -l) == 3 ]]; then
      echo "${folder%/}"
      return
    fi
    folder=${folder%/*}
  done
  die "no cgroup above this process passes on the cpu, memory and pids controllers." \
    "docs/sandbox.md shows how to prepare a container or a machine without systemd."
}

make_cgroup() { # FOLDER
  local setting
  mkdir -p "$1"
  has_cgroup_v2 && return
  for setting in cpuset.cpus cpuset.mems; do # they start empty, which admits no process
    [[ ! -e $1/$setting ]] || echo "$(<"${1%/*}/$setting")" >"$1/$setting"
  done
}

delegate_controllers() { sed -E 's/[^ ]+/+&/g' "$1/cgroup.controllers" >"$1/cgroup.subtree_control"; } # FOLDER

create_cgroups() {
  local parents parent folder
  if has_cgroup_v2; then parents=$(cgroup_v2_parent); else parents=$(cgroup_v1_parents); fi
  [[ -n $parents ]] || die "no cgroups are mounted under /sys/fs/cgroup"
  while read -r parent; do
    folder=$parent/$(cgroup_name)
    [[ -w $parent ]] || die "$parent is read-only. In a container, the sandbox needs --privileged."
    echo "$folder" >>"$DIR/cgroups"
    make_cgroup "$folder"
    if has_cgroup_v2; then delegate_controllers "$folder"; fi
    # All its processes together count as one, so a few compilers beside it would starve it.
    [[ ! -e $folder/cpu.shares ]] || echo 4096 >"$folder/cpu.shares"
    [[ ! -e $folder/cpu.weight ]] || echo 400 >"$folder/cpu.weight"
  done <<<"$parents"
}

join_cgroup() { # MACHINE
  local folder
  while read -r folder; do
    make_cgroup "$folder/$1"
    echo $$ >"$folder/$1/cgroup.procs"
  done <"$DIR/cgroups"
}

# Inside a node: shows its cgroup as the root, so that containers stay below it.
mount_own_cgroups() {
  local mounts mount options controller controllers
  if has_cgroup_v2; then
    umount --lazy /sys/fs/cgroup
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    mkdir -p /sys/fs/cgroup/system
    echo $$ >/sys/fs/cgroup/system/cgroup.procs
    wait_for 30 "the node's cgroup to be vacated" delegate_controllers /sys/fs/cgroup
    return
  fi
  mounts=$(cgroup_v1_mounts)
  umount --lazy /sys/fs/cgroup
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while read -r mount options; do
    mkdir "$mount"
    mount -t cgroup -o "$(sed -E 's/,release_agent=[^,]*//' <<<"$options")" cgroup "$mount"
    [[ $mount == *,* ]] || continue
    IFS=, read -ra controllers <<<"${mount##*/}"
    for controller in "${controllers[@]}"; do ln -s "$mount" "/sys/fs/cgroup/$controller"; done
  done <<<"$mounts"
}

remove_cgroup_tree() { [[ ! -d $1 ]] || find "$1" -depth -type d -delete; } # FOLDER

remove_cgroups() { # [MACHINE]
  local folder
  [[ -e $DIR/cgroups ]] || return 0
  while read -r folder; do
    wait_for 60 "the processes in $folder to end" remove_cgroup_tree "$folder/${1:-}"
  done <"$DIR/cgroups"
}
