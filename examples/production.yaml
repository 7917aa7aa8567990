# A cluster for production: TLS and auth, three zones, room for 6Gi of data, a user for one application, and a
# continuous encrypted backup from which it recovers by itself. Its metrics are on port 2381, where the chart's
# monitoring.enabled=true finds them. Name your own bucket below, and make the three Secrets that it waits for:
#
#   kubectl create secret generic production-root --from-literal password="$(openssl rand -hex 16)"
#   kubectl create secret generic production-aws --from-file credentials="$HOME/.aws/credentials"
#   openssl rand -base64 32 >production.key && kubectl create secret generic production-key --from-file key=production.key
#
# Keep production.key outside Kubernetes too: nothing can be restored without it.
apiVersion: etcd.database.coreos.com/v1beta2
kind: EtcdCluster
metadata:
  name: production
spec:
  size: 3
  version: "3.6.18"
  TLS:
    auto: {}
  auth:
    rootSecret: production-root
  recovery:
    policy: Automatic
    backup: production
    maxLossSeconds: 60 # it asks before it would lose more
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
    topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: DoNotSchedule
        labelSelector:
          matchLabels: {etcd_cluster: production}
---
apiVersion: etcd.database.coreos.com/v1beta2
kind: EtcdBackup
metadata:
  name: production
spec:
  etcdCluster:
    name: production
  storageType: S3
  s3:
    path: my-bucket/production/etcd.backup
    awsSecret: production-aws
  compression: zstd
  encryptionSecret: production-key
  backupPolicy:
    continuous: true
    schedule: "0 3 * * *"
    maxAge: 14d
    verify: true
---
# The application mounts the Secret shop-etcd, which has the endpoint, the certificates and its login.
apiVersion: etcd.database.coreos.com/v1beta2
kind: EtcdUser
metadata:
  name: shop
spec:
  etcdCluster:
    name: production
  permissions:
    - {prefix: /shop/, access: ReadWrite}
