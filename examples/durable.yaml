# PVCs of your own choice. etcd's quota follows their size, and here is 7.5Gi.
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
          storage: 20Gi
