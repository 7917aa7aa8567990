# What the chart and the CRDs cannot say. scripts/olm-bundle adds the rest from them.
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  annotations:
    capabilities: Deep Insights
    categories: Database
    operators.operatorframework.io/internal-objects: '["etcdqueries.etcd.database.coreos.com"]'
spec:
  displayName: etcd
  description: |
    Creates, resizes, heals, upgrades, secures, backs up and restores etcd clusters.

    It takes the manifests of the archived coreos/etcd-operator. Members keep their volumes, a cluster whose pods all
    go at once comes back by itself, and no drain or rollout takes the quorum.
  maturity: beta
  provider:
    name: The etcd-operator authors
  installModes:
    - {type: OwnNamespace, supported: true}
    - {type: SingleNamespace, supported: true}
    - {type: MultiNamespace, supported: true}
    - {type: AllNamespaces, supported: true}
