{{- $name := include "etcd-operator.name" . }}
{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "etcd-operator.serviceAccount" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "etcd-operator.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{- if .Values.rbac.create }}
{{- /* The empty name stands for the whole of Kubernetes. The operator's own namespace holds its locks. */}}
{{- $namespaces := include "etcd-operator.everywhere" . | empty | ternary (append .Values.watchNamespaces .Release.Namespace | uniq) (list "") }}
{{- range $namespace := $namespaces }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
{{- /* Outside its own namespace, a release may meet another of the same name. */}}
{{- $role := eq $namespace $.Release.Namespace | ternary $name (printf "%s:%s" $.Release.Namespace $name) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $role | quote }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "etcd-operator.labels" $ | nindent 4 }}
rules: {{- include "etcd-operator.rules" $ | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $role | quote }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "etcd-operator.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $role | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "etcd-operator.serviceAccount" $ }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- if or .Values.rbac.readNodes (include "etcd-operator.everywhere" .) }}
{{- $role := printf "%s:%s:nodes" .Release.Namespace $name }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role | quote }}
  labels: {{- include "etcd-operator.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role | quote }}
  labels: {{- include "etcd-operator.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $role | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "etcd-operator.serviceAccount" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
{{- end }}
