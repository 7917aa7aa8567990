# A bundle needs an example of each kind. This is one that `kubectl etcd history` makes.
apiVersion: etcd.database.coreos.com/v1beta2
kind: EtcdQuery
metadata:
  generateName: example-
spec:
  queryType: History
  backupSource:
    backup: {name: example}
  key: /config/flags
  readerTokenHash: "0000000000000000000000000000000000000000000000000000000000000000"
