{{- define "etcd-operator.name" -}}
{{- if contains .Chart.Name .Release.Name -}}
{{ .Release.Name }}
{{- else -}}
{{ printf "%s-%s" .Release.Name .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end -}}
{{- end }}

{{- define "etcd-operator.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (include "etcd-operator.name" .) }}
{{- end }}

{{- define "etcd-operator.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "etcd-operator.labels" -}}
{{ include "etcd-operator.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "etcd-operator.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ required "set image.tag or image.digest" .tag }}{{ end }}
{{- end -}}
{{- end }}

{{/* What the operator needs wherever it serves clusters. It cannot list Secrets. */}}
{{- define "etcd-operator.rules" -}}
- apiGroups: [etcd.database.coreos.com]
  resources: [etcdclusters, etcdbackups, etcdrestores]
  verbs: [get, list, watch, patch, update]
- apiGroups: [etcd.database.coreos.com]
  resources: [etcdclusters/status, etcdbackups/status, etcdrestores/status]
  verbs: [get, patch, update]
# A restore may create its cluster, and may ask to be deleted when it is done.
- apiGroups: [etcd.database.coreos.com]
  resources: [etcdclusters]
  verbs: [create]
- apiGroups: [etcd.database.coreos.com]
  resources: [etcdrestores]
  verbs: [delete]
- apiGroups: [""]
  resources: [pods, services, persistentvolumeclaims]
  verbs: [get, list, watch, create, patch, update, delete]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [get, list, watch, create, patch, update, delete]
# Some platforms let only those who may delete a Secret change its owner, as a change of volumeRetention does.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, create, patch, update, delete]
- apiGroups: [""]
  resources: [endpoints]
  verbs: [get, create, patch, update]
# In a Role, "namespaces" means only the Role's own.
- apiGroups: [""]
  resources: [configmaps, namespaces]
  verbs: [get]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
{{- end }}
