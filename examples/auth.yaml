# TLS with etcd's own authentication. The cluster waits for root's password:
#
#   kubectl create secret generic guarded-root --from-literal password="$(openssl rand -hex 16)"
#
# etcd knows a client that presents the Secret guarded-billing-tls as the user "billing", which is yours to make.
apiVersion: etcd.database.coreos.com/v1beta2
kind: EtcdCluster
metadata:
  name: guarded
spec:
  size: 3
  version: "3.6.18"
  TLS:
    auto:
      clients:
        - {secretName: guarded-billing-tls, commonName: billing}
  auth:
    rootSecret: guarded-root
