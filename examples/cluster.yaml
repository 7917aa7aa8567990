# The smallest useful cluster. Its data is on emptyDir volumes, so it survives the loss of any one pod but not of two.
# Clients connect to example-client:2379.
apiVersion: etcd.database.coreos.com/v1beta2
kind: EtcdCluster
metadata:
  name: example
spec:
  size: 3
  version: "3.6.18"
