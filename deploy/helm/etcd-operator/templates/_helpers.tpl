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

{{/* imageRegistry takes the place of the repository's host, by the operator's own rule for etcd's images. */}}
{{- define "etcd-operator.image" -}}
{{- $repository := .Values.image.repository -}}
{{- $mirror := .Values.imageRegistry | default "" | trimSuffix "/" -}}
{{- if and $mirror (not (hasPrefix (print $mirror "/") $repository)) -}}
{{- $repository = print $mirror "/" (regexReplaceAll "^(localhost|[^/]*[.:][^/]*)/" $repository "") -}}
{{- end -}}
{{- with .Values.image -}}
{{ $repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ required "set image.tag or image.digest" .tag }}{{ end }}
{{- end -}}
{{- end }}

{{/* A selector as the API takes it, from that same text, a map of labels, or matchLabels and matchExpressions. */}}
{{- define "etcd-operator.selectorText" -}}
{{- if kindIs "map" . -}}
{{- $terms := list -}}
{{- range $key, $value := merge (omit . "matchLabels" "matchExpressions") (.matchLabels | default dict) -}}
{{- $terms = append $terms (printf "%s=%v" $key $value) -}}
{{- end -}}
{{- range .matchExpressions -}}
{{- $set := printf "%s %s (%s)" .key (lower .operator) (join "," .values) -}}
{{- $terms = append $terms (get (dict "Exists" .key "DoesNotExist" (print "!" .key)) .operator | default $set) -}}
{{- end -}}
{{- join "," $terms -}}
{{- else if . -}}
{{- . -}}
{{- end -}}
{{- end }}

{{/* Not empty when the served namespaces cannot be named in advance. */}}
{{- define "etcd-operator.everywhere" -}}
{{- if or .Values.clusterWide (include "etcd-operator.selectorText" .Values.namespaceSelector) }}true{{ end -}}
{{- end }}

{{- define "etcd-operator.args" -}}
- --create-crd=false
- --log-level={{ .Values.logLevel }}
{{- if .Values.clusterWide }}
- --cluster-wide
{{- end }}
{{- $secrets := list }}
{{- range .Values.imagePullSecrets }}{{ $secrets = append $secrets .name }}{{ end }}
{{- $digests := list }}
{{- range $version, $digest := .Values.etcdImageDigests }}{{ $digests = append $digests (print $version "=" $digest) }}{{ end }}
{{- range $flag, $value := dict
  "watch-namespaces" (join "," .Values.watchNamespaces)
  "namespace-selector" (include "etcd-operator.selectorText" .Values.namespaceSelector)
  "selector" (include "etcd-operator.selectorText" .Values.labelSelector)
  "architecture" .Values.image.architecture
  "init-image" .Values.initImage
  "lock-name" .Values.lockName
  "default-storage" .Values.defaultStorage
  "tenant-ranges" (join "," .Values.tenantRanges)
  "image-registry" .Values.imageRegistry
  "image-pull-secrets" (join "," $secrets)
  "etcd-image-digests" (join "," $digests) }}
{{- if $value }}
- {{ printf "--%s=%s" $flag $value | quote }}
{{- end }}
{{- end }}
{{- range .Values.extraArgs }}
- {{ quote . }}
{{- end }}
{{- end }}

{{/* What the operator needs wherever it serves clusters. It cannot list Secrets. */}}
{{- define "etcd-operator.rules" -}}
- apiGroups: [etcd.database.coreos.com]
  resources: [etcdclusters, etcdbackups, etcdrestores, etcdqueries, etcdusers, externaletcds]
  verbs: [get, list, watch, patch, update]
- apiGroups: [etcd.database.coreos.com]
  resources: [etcdclusters/status, etcdbackups/status, etcdrestores/status, etcdqueries/status, etcdusers/status, externaletcds/status]
  verbs: [get, patch, update]
# A restore may create its cluster, and may ask to be deleted when it is done. A query is deleted after an hour.
- apiGroups: [etcd.database.coreos.com]
  resources: [etcdclusters]
  verbs: [create]
- apiGroups: [etcd.database.coreos.com]
  resources: [etcdrestores, etcdqueries]
  verbs: [delete]
- apiGroups: [""]
  resources: [pods, services, persistentvolumeclaims]
  verbs: [get, list, watch, create, patch, update, delete]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [get, list, watch, create, patch, update, delete]
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies]
  verbs: [get, list, watch, create, patch, delete]
# The guard pods of an ExternalEtcd.
- apiGroups: [apps]
  resources: [deployments]
  verbs: [get, create, update, delete]
# Some platforms let only those who may delete a Secret change its owner, as a change of volumeRetention does.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, create, patch, update, delete]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
# The lock of older operators. The admin of a namespace may grant only get.
- apiGroups: [""]
  resources: [endpoints]
  {{- $lock := .Values.rbac.endpointsLock }}
  {{- if kindIs "invalid" $lock }}
  {{- $lock = lookup "v1" "Endpoints" .Release.Namespace (.Values.lockName | default "etcd-operator") }}
  {{- end }}
  verbs: [get{{ if $lock }}, create, update{{ end }}]
{{- $certManager := .Values.rbac.certManager }}
{{- if kindIs "invalid" $certManager | ternary (.Capabilities.APIVersions.Has "cert-manager.io/v1") $certManager }}
- apiGroups: [cert-manager.io]
  resources: [certificates]
  verbs: [get, create, patch]
{{- end }}
# In a Role, "namespaces" means only the Role's own.
- apiGroups: [""]
  resources: [configmaps, namespaces]
  verbs: [get]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch, list]
{{- if include "etcd-operator.selectorText" .Values.namespaceSelector }}
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
{{- end }}
{{- end }}
