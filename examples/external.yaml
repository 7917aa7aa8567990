# Watches an etcd that something else runs, and backs it up to the platform store. Here the cluster of cluster.yaml
# stands in for it; docs/external.md adds TLS, maintenance and the quorum guard.
apiVersion: etcd.database.coreos.com/v1beta2
kind: ExternalEtcd
metadata:
  name: outside
spec:
  endpoints: [http://example-client:2379]
---
apiVersion: etcd.database.coreos.com/v1beta2
kind: EtcdBackup
metadata:
  name: outside
spec:
  externalEtcd:
    name: outside
  backupPolicy:
    schedule: "0 * * * *"
