# For clients outside Kubernetes. Point etcd.example.com at the load balancer of the Service exposed-client.
apiVersion: etcd.database.coreos.com/v1beta2
kind: EtcdCluster
metadata:
  name: exposed
spec:
  size: 3
  version: "3.6.18"
  service:
    type: LoadBalancer
  advertiseClientURLs:
    - https://etcd.example.com:2379
  TLS:
    auto:
      extraSANs: [etcd.example.com]
