apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
    name: etcd-operator-rolebinding
roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: Role
    name: etcd-operator-role
subjects:
- kind: ServiceAccount
  name: etcd-operator-sa
