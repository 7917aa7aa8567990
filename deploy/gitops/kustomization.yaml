# Health checks for Argo CD. Name this folder under `components` in the kustomization that installs it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: argocd-cm
    behavior: merge
    options: {disableNameSuffixHash: true}
    files:
      - resource.customizations.health.etcd.database.coreos.com_EtcdCluster=health.lua
      - resource.customizations.health.etcd.database.coreos.com_EtcdBackup=health.lua
      - resource.customizations.health.etcd.database.coreos.com_EtcdRestore=health.lua
      - resource.customizations.health.etcd.database.coreos.com_EtcdUser=health.lua
      - resource.customizations.health.etcd.database.coreos.com_ExternalEtcd=health.lua
