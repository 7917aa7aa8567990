# Each member has a PVC of the default storage class, so the cluster comes back even if all its pods go at once.
apiVersion: etcd.database.coreos.com/v1beta2
kind: EtcdCluster
metadata:
  name: durable
spec:
  size: 3
  version: "3.6.18"
  pod:
    persistentVolumeClaimSpec:
      resources:
        requests:
          storage: 8Gi
