# Restores the latest snapshot of backup.yaml. If the cluster exists, its data is replaced, and a snapshot of that data
# is kept beside the backup. If not, it is created with the size and version given here.
apiVersion: etcd.database.coreos.com/v1beta2
kind: EtcdRestore
metadata:
  name: from-hourly
spec:
  etcdCluster:
    name: example
    size: 3
    version: "3.6.18"
  backupStorageType: S3
  s3:
    path: my-bucket/example/etcd.backup
    awsSecret: aws
  encryptionSecret: backup-key
