# Adds our kinds to Kubernetes' own roles, each of which includes the one before it. Apply it with the CRDs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: etcd-operator:view
  labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}
rules:
  - apiGroups: [etcd.database.coreos.com]
    resources: [etcdclusters, etcdbackups, etcdrestores, etcdqueries, etcdusers, externaletcds, etcdclusters/scale]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: etcd-operator:edit
  labels: {rbac.authorization.k8s.io/aggregate-to-edit: "true"}
rules:
  - apiGroups: [etcd.database.coreos.com]
    resources: [etcdclusters, etcdbackups, etcdrestores, etcdqueries, etcdusers, externaletcds, etcdclusters/scale]
    verbs: [create, patch, update, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: etcd-operator:admin
  labels: {rbac.authorization.k8s.io/aggregate-to-admin: "true"}
rules:
  # To install the operator, an admin must have each right that its Role gives.
  - apiGroups: [etcd.database.coreos.com]
    resources: [etcdclusters/status, etcdbackups/status, etcdrestores/status, etcdqueries/status, etcdusers/status, externaletcds/status]
    verbs: [get, patch, update]
