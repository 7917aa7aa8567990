# A cluster in memory, which comes back from its continuous backup by itself. See docs/in-memory.md.
# The backup names no storage, so it goes to the operator's platform store.
apiVersion: etcd.database.coreos.com/v1beta2
kind: EtcdCluster
metadata:
  name: fast
spec:
  size: 3
  version: "3.6.18"
  pod:
    inMemory: {sizeLimit: 2Gi}
    resources:
      requests: {memory: 1Gi}
      limits: {memory: 3Gi}
  recovery:
    policy: Automatic
    backup: fast-log
---
apiVersion: etcd.database.coreos.com/v1beta2
kind: EtcdBackup
metadata:
  name: fast-log
spec:
  etcdCluster: {name: fast}
  backupPolicy: {continuous: true, maxBackups: 3}
