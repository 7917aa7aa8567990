# TLS and passwords, with no client certificates. The cluster waits for root's password:
#
#   kubectl create secret generic guarded-root --from-literal password="$(openssl rand -hex 16)"
#
# The billing application finds the endpoint, the CA and its login in the Secret billing-etcd.
apiVersion: etcd.database.coreos.com/v1beta2
kind: EtcdCluster
metadata:
  name: guarded
spec:
  size: 3
  version: "3.6.18"
  TLS:
    auto: {}
    clientAuth: None
  auth:
    rootSecret: guarded-root
---
apiVersion: etcd.database.coreos.com/v1beta2
kind: EtcdUser
metadata:
  name: billing
spec:
  etcdCluster:
    name: guarded
  permissions:
    - {prefix: /billing/, access: ReadWrite}
    - {key: /settings/currency, access: Read}
