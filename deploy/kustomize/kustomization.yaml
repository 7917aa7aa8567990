# The operator, serving the namespace that it is applied to. The CRDs are applied apart, so that
# `kubectl delete -k` can never take the clusters with it. See docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - operator.yaml
images:
  - name: etcd-operator
    newName: etcd-operator
    newTag: dev
