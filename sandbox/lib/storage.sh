# shellcheck shell=bash
# Volumes are folders on the host. The classes "standard" and "fixed" act as network storage: a volume is
# made for each claim and follows its pod to any node. Kubernetes' own hostpath provisioner will not do,
# since its folders are closed to all but root, ignore fsGroup and cannot expand.

PROVISIONER=sandbox.etcd.database.coreos.com/folder

create_storage_class() { # NAME JSON
  jq --arg name "$1" '.metadata.name = $name' <<<"$2" |
    api POST /apis/storage.k8s.io/v1/storageclasses --data @- >/dev/null
}

create_storage_classes() {
  create_storage_class standard '{"provisioner": "'$PROVISIONER'", "allowVolumeExpansion": true,
    "metadata": {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}}'
  create_storage_class fixed '{"provisioner": "'$PROVISIONER'"}'
  create_storage_class local '{"provisioner": "kubernetes.io/no-provisioner", "volumeBindingMode": "WaitForFirstConsumer"}'
}

# Open to any user before the volume exists, and holding what a fresh ext4 file system holds.
make_volume_folder() { # FOLDER
  [[ ! -d $1 ]] || return 0
  install -d -m 777 "$1"
  install -d -m 700 "$1/lost+found"
}

create_local_volume() { # NAME NODE [SIZE]
  local folder=$DIR/$2/disk/volumes/$1
  [[ $1 =~ ^[a-z0-9][a-z0-9.-]*$ ]] || die "'$1' cannot be the name of a volume"
  make_volume_folder "$folder"
  on_network kubectl create --filename - >/dev/null <<END || exit
apiVersion: v1
kind: PersistentVolume
metadata: {name: "$1"}
spec:
  storageClassName: local
  capacity: {storage: "${3:-10Gi}"}
  accessModes: [ReadWriteOnce]
  local: {path: "$folder"}
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [$2]}]
END
  echo "$folder"
}

claim_dir() { # NAMESPACE CLAIM
  local volume
  volume=$(api GET "/api/v1/namespaces/$1/persistentvolumeclaims/$2" | jq -er .spec.volumeName) ||
    die "namespace $1 has no bound claim '$2'"
  api GET "/api/v1/persistentvolumes/$volume" | jq -er .spec.local.path
}

# A watch starts with every existing object, so nothing is missed between two of them.
watch_forever() { # RESOURCE JQ_FILTER
  while :; do
    api GET "/api/v1/$1?watch=true" --no-buffer |
      jq --unbuffered -r --arg provisioner $PROVISIONER --arg volumes "$DIR/volumes" \
        "select(.type == \"ADDED\" or .type == \"MODIFIED\") | .object | $2" || true
    sleep 1
  done
}

serve_claims() {
  local action volume rest claim size
  # shellcheck disable=SC2016 # jq's variables
  watch_forever persistentvolumeclaims '
    select(.metadata.annotations["volume.kubernetes.io/storage-provisioner"] == $provisioner)
    | "pvc-\(.metadata.uid)" as $volume
    | .spec.resources.requests.storage as $size
    | if .spec.volumeName == null then
        "create \($volume) " + ({
          metadata: {name: $volume, annotations: {"pv.kubernetes.io/provisioned-by": $provisioner}},
          spec: {
            claimRef: .metadata | {namespace, name, uid},
            storageClassName: .spec.storageClassName, accessModes: .spec.accessModes, capacity: {storage: $size},
            persistentVolumeReclaimPolicy: "Delete", local: {path: "\($volumes)/\($volume)"},
            nodeAffinity: {required: {nodeSelectorTerms: [
              {matchExpressions: [{key: "kubernetes.io/hostname", operator: "Exists"}]}]}}
          }} | tojson)
      elif .status.phase == "Bound" and .status.capacity.storage != $size then
        "expand \(.spec.volumeName) \(.metadata.namespace)/persistentvolumeclaims/\(.metadata.name) \($size)"
      else empty end' |
    while read -r action volume rest; do
      if [[ $action == create ]]; then
        make_volume_folder "$DIR/volumes/$volume"
        api POST /api/v1/persistentvolumes --data "$rest" || true # a claim is seen more than once
      else
        read -r claim size <<<"$rest"
        api PATCH "/api/v1/persistentvolumes/$volume" --data '{"spec": {"capacity": {"storage": "'"$size"'"}}}' || continue
        api PATCH "/api/v1/namespaces/$claim/status" --data '{"status": {"capacity": {"storage": "'"$size"'"}}}' || true
      fi >/dev/null
    done
}

delete_released_volumes() {
  local volume
  # shellcheck disable=SC2016 # jq's variables
  watch_forever persistentvolumes '
    select(.metadata.annotations["pv.kubernetes.io/provisioned-by"] == $provisioner and .status.phase == "Released"
      and .spec.persistentVolumeReclaimPolicy == "Delete" and .metadata.deletionTimestamp == null)
    | .metadata.name' |
    while read -r volume; do
      rm -rf "${DIR:?}/volumes/$volume" || true # a pod on an unplugged node may still be writing
      api DELETE "/api/v1/persistentvolumes/$volume" >/dev/null || true
    done
}

run_storage_provisioner() {
  delete_released_volumes &
  serve_claims
}
