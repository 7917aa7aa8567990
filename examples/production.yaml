# Encrypted, with room for 6Gi of data, and never two members on one node.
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
