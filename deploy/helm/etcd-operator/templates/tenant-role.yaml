{{- if .Values.rbac.tenantRole }}
{{- $served := .Values.watchNamespaces | default (list .Release.Namespace) }}
{{- range $namespace := include "etcd-operator.everywhere" . | empty | ternary $served (list "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ empty $namespace | ternary "ClusterRole" "Role" }}
metadata:
  name: {{ include "etcd-operator.name" $ }}-tenant
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "etcd-operator.labels" $ | nindent 4 }}
rules:
  - apiGroups: [etcd.database.coreos.com]
    resources: [etcdclusters, etcdbackups, etcdrestores, etcdqueries, etcdusers, externaletcds]
    verbs: [get, list, watch, create, patch, update, delete]
  - apiGroups: [etcd.database.coreos.com]
    resources: [etcdclusters/scale]
    verbs: [get, patch, update]
  - apiGroups: [""]
    resources: [pods, pods/log, services, persistentvolumeclaims, events]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  {{- if $.Values.rbac.tenantDataAccess }}
  - apiGroups: [""]
    resources: [pods/portforward, pods/exec]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get]
  {{- end }}
{{- end }}
{{- end }}
