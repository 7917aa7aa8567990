{{- $name := include "etcd-operator.name" . }}
{{- $monitoring := .Values.monitoring | default dict }}
{{- $labels := merge (include "etcd-operator.labels" . | fromYaml) ($monitoring.labels | default dict) }}

{{- if or $monitoring.enabled $monitoring.podMonitors }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "etcd-operator.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      # A metric's namespace is its cluster's, which need not be the operator's.
      honorLabels: true
      relabelings:
        - {targetLabel: job, replacement: etcd-operator}

{{- /* A member is scraped on its metrics port if it has one, and otherwise on its client port. */}}
{{- range $port, $suffix := dict "metrics" "metrics" "client" "members" }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}-{{ $suffix }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  {{- if include "etcd-operator.everywhere" $ }}
  namespaceSelector: {any: true}
  {{- else if $.Values.watchNamespaces }}
  namespaceSelector: {matchNames: {{ toJson $.Values.watchNamespaces }}}
  {{- end }}
  selector:
    matchLabels: {app: etcd}
    matchExpressions:
      - {key: etcd_cluster, operator: Exists}
      {{- if eq $port "metrics" }}
      - {key: etcd.database.coreos.com/metrics, operator: Exists}
      {{- else }}
      - {key: etcd.database.coreos.com/metrics, operator: DoesNotExist}
      - {key: etcd.database.coreos.com/client-tls, operator: DoesNotExist}
      {{- end }}
  podMetricsEndpoints:
    - port: {{ $port }}
      relabelings:
        - {targetLabel: job, replacement: etcd-members}
        - {targetLabel: kind, replacement: EtcdCluster}
        - {targetLabel: cluster, sourceLabels: [__meta_kubernetes_pod_label_etcd_cluster]}
{{- end }}

{{- range $monitoring.tlsClusters }}
{{- /* A PodMonitor can use only the Secrets of its own namespace. */}}
{{- $namespace := .namespace | default $.Release.Namespace }}
{{- $secret := .secret | default (print .name "-client-tls") | quote }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}-members-{{ .name }}
  namespace: {{ quote $namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {app: etcd, etcd_cluster: {{ quote .name }}}
    matchExpressions:
      - {key: etcd.database.coreos.com/metrics, operator: DoesNotExist}
  podMetricsEndpoints:
    - port: client
      scheme: https
      tlsConfig:
        serverName: {{ .name }}-client.{{ $namespace }}.svc
        ca: {secret: {name: {{ $secret }}, key: ca.crt}}
        cert: {secret: {name: {{ $secret }}, key: tls.crt}}
        keySecret: {name: {{ $secret }}, key: tls.key}
      relabelings:
        - {targetLabel: job, replacement: etcd-members}
        - {targetLabel: kind, replacement: EtcdCluster}
        - {targetLabel: cluster, sourceLabels: [__meta_kubernetes_pod_label_etcd_cluster]}
{{- end }}
{{- end }}

{{- if or $monitoring.enabled $monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec: {{- .Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}

{{- if or $monitoring.enabled $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (dict "grafana_dashboard" "1") $labels | toYaml | nindent 4 }}
data:
  etcd-operator.json: {{ .Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
