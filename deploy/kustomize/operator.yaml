# Made from the chart by scripts/render-manifests. Change it there, or patch it in a kustomization of your own.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: etcd-operator
  labels:
    app.kubernetes.io/name: etcd-operator
    app.kubernetes.io/instance: "etcd-operator"
    app.kubernetes.io/version: "0.10.0"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "etcd-operator"
  labels:
    app.kubernetes.io/name: etcd-operator
    app.kubernetes.io/instance: "etcd-operator"
    app.kubernetes.io/version: "0.10.0"
rules:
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
    verbs: [get, create, update]
  - apiGroups: [cert-manager.io]
    resources: [certificates]
    verbs: [get, create, patch]
  # In a Role, "namespaces" means only the Role's own.
  - apiGroups: [""]
    resources: [configmaps, namespaces]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "etcd-operator"
  labels:
    app.kubernetes.io/name: etcd-operator
    app.kubernetes.io/instance: "etcd-operator"
    app.kubernetes.io/version: "0.10.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "etcd-operator"
subjects:
  - kind: ServiceAccount
    name: etcd-operator
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: etcd-operator
  labels:
    app.kubernetes.io/name: etcd-operator
    app.kubernetes.io/instance: "etcd-operator"
    app.kubernetes.io/version: "0.10.0"
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: etcd-operator
      app.kubernetes.io/instance: "etcd-operator"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: etcd-operator
        app.kubernetes.io/name: etcd-operator
        app.kubernetes.io/version: 0.10.0
    spec:
      serviceAccountName: etcd-operator
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: etcd-operator
          image: "etcd-operator:dev"
          imagePullPolicy: IfNotPresent
          command: [etcd-operator]
          args:
            - --create-crd=false
            - --log-level=info
            - "--architecture=amd64"
          env:
            - name: MY_POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: MY_POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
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
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
      nodeSelector:
        kubernetes.io/arch: amd64
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: etcd-operator
                    app.kubernetes.io/instance: "etcd-operator"
