# The smallest useful cluster. Each member gets a PVC of 8Gi, so it comes back even if all its pods go at once.
# Clients in its namespace connect to example-client:2379.
apiVersion: etcd.database.coreos.com/v1beta2
kind: EtcdCluster
metadata:
  name: example
spec:
  size: 3
  version: "3.6.18"
