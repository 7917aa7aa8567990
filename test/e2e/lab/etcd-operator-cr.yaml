apiVersion: etcd.database.coreos.com/v1beta2
kind: EtcdCluster
metadata:
    name: example-etcd-cluster
spec:
    size: 3
    version: 3.1.12
