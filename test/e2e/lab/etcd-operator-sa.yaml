apiVersion: v1
kind: ServiceAccount
metadata:
    name: etcd-operator-sa
