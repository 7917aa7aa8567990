{{- $scopes := list .Values.clusterWide .Values.watchNamespaces (include "etcd-operator.selectorText" .Values.namespaceSelector) }}
{{- if gt (compact $scopes | len) 1 }}
{{- fail "set only one of clusterWide, watchNamespaces and namespaceSelector" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "etcd-operator.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "etcd-operator.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels: {{- include "etcd-operator.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "etcd-operator.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "etcd-operator.serviceAccount" . }}
      {{- with .Values.podSecurityContext }}
      securityContext: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: etcd-operator
          image: {{ include "etcd-operator.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [etcd-operator]
          args: {{- include "etcd-operator.args" . | nindent 12 }}
          env:
            - name: MY_POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: MY_POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          # Not /readyz: that fails on a replica that stands by, so a rolling update would never finish.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
          {{- with .Values.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.securityContext }}
          securityContext: {{- toYaml . | nindent 12 }}
          {{- end }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- $nodes := .Values.nodeSelector | default dict }}
      {{- with .Values.image.architecture }}{{ $nodes = merge (dict) $nodes (dict "kubernetes.io/arch" .) }}{{ end }}
      {{- with $nodes }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $key := list "imagePullSecrets" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "etcd-operator.selector" . | nindent 20 }}
      {{- end }}
