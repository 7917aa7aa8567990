# An hourly backup to S3, compressed, encrypted and kept for a week. It waits for its two Secrets:
#
#   kubectl create secret generic aws --from-file credentials="$HOME/.aws/credentials"
#   openssl rand -base64 32 >backup.key && kubectl create secret generic backup-key --from-file key=backup.key
#
# Keep backup.key outside Kubernetes too: nothing can be restored without it.
apiVersion: etcd.database.coreos.com/v1beta2
kind: EtcdBackup
metadata:
  name: hourly
spec:
  etcdCluster:
    name: example
  storageType: S3
  s3:
    path: my-bucket/example/etcd.backup
    awsSecret: aws
  compression: zstd
  encryptionSecret: backup-key
  backupPolicy:
    schedule: "0 * * * *"
    maxAge: 7d
