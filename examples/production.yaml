# Durable, encrypted, never two members on one node, and with history compacted so that the database stays small.
# Clients mount the Secret production-client-tls and connect to https://production-client.<namespace>.svc:2379.
apiVersion: etcd.database.coreos.com/v1beta2
kind: EtcdCluster
metadata:
  name: production
spec:
  size: 3
  version: "3.6.18"
  TLS:
    auto: {}
  pod:
    persistentVolumeClaimSpec:
      resources:
        requests:
          storage: 16Gi
    resources:
      requests: {cpu: 250m, memory: 1Gi}
    affinity:
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels: {etcd_cluster: production}
    etcdEnv:
      - {name: ETCD_AUTO_COMPACTION_RETENTION, value: "1h"}
      - {name: ETCD_QUOTA_BACKEND_BYTES, value: "4294967296"}
