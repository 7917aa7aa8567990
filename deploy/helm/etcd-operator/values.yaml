image:
  # What `./dev dist` builds. Members' pods use it too: see initImage.
  repository: etcd-operator
  tag: dev
  # "sha256:...". Takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Keeps the operator and new members on nodes that can run the image. Empty for an image that has several.
  architecture: amd64
# A small image for members' init container, such as etcd-launcher:dev, so that a new node has less to pull. Without it,
# and for members that start from a snapshot, that is the operator's image.
initImage: ""
# A mirror, such as mirror.example.com/team, that takes the place of the registry in every image: the operator's and
# etcd's. Changing it moves running members, one at a time, once a spare pod has shown that the new image starts.
imageRegistry: ""
# For the operator's pod and for new members, whose namespaces need Secrets of the same names.
imagePullSecrets: []
# Pins releases of the default etcd repository: {"3.6.18": "sha256:..."}.
etcdImageDigests: {}

# One replica acts, and the others stand by.
replicaCount: 1

# By default the operator serves the release's namespace, and has no right outside it.
# With clusterWide it takes, in every namespace, the clusters annotated etcd.database.coreos.com/scope: clusterwide.
clusterWide: false
# Or it serves exactly these namespaces, which must exist, with no annotation needed.
watchNamespaces: []
# Or the namespaces whose labels match: "team=a", {team: a}, or matchLabels and matchExpressions. Needs a ClusterRole.
namespaceSelector:
# Within those, only the objects whose labels match, in the same forms.
labelSelector:
# Releases that run in one namespace each need their own. The default is coreos/etcd-operator's lock.
lockName: ""

# Where a new cluster that names no storage keeps its data: pvc (the default), or emptyDir for a Kubernetes with no storage.
defaultStorage: ""
# Addresses outside their own namespace that tenants may name as etcd endpoints, such as 10.1.0.0/16.
tenantRanges: []
# debug, info, warn or error.
logLevel: info
# Further flags, such as --default-etcd-version=3.6.18.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

rbac:
  create: true
  # A ClusterRole to read Nodes and PersistentVolumes, for the members' zones and to see that a local volume is lost.
  # With clusterWide or namespaceSelector it is always made.
  readNodes: false
  # Whether the operator may ask cert-manager for certificates. By default it may if cert-manager is installed.
  certManager:
  # Whether it also takes the lock of older operators, which keeps them out. By default it does if that lock exists.
  endpointsLock:
  # A Role "<release>-tenant" in each served namespace, to bind to those who may manage etcd clusters there.
  tenantRole: false
  # Lets that Role reach the members and read Secrets by name, as `kubectl etcd` does for most commands.
  tenantDataAccess: false
serviceAccount:
  create: true
  # The default is the Deployment's name.
  name: ""
  annotations: {}

monitoring:
  # Turns on podMonitors, alerts and dashboard.
  enabled: false
  # PodMonitors for the operator and the members, and a PrometheusRule. Both need the Prometheus Operator's CRDs.
  podMonitors: false
  alerts: false
  # Members with client TLS and no metrics port need a PodMonitor for each cluster: {name, namespace, secret}.
  # The namespace defaults to the release's, and the secret, with tls.crt, tls.key and ca.crt, to <name>-client-tls.
  tlsClusters: []
  # A ConfigMap with the label that Grafana's sidecar looks for.
  dashboard: false
  # For all of these, such as the labels that your Prometheus selects by.
  labels: {}

# For up to 50 clusters and 20 continuous backups. See docs/fleet.md for more.
resources:
  requests: {cpu: 100m, memory: 128Mi}

# These meet the "restricted" Pod Security Standard, and leave the UID to the image or the platform.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
# By default replicas prefer different nodes.
affinity: {}
priorityClassName: ""
