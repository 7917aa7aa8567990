image:
  # What `./dev dist` builds. Members' pods use the same image for their init container.
  repository: etcd-operator
  tag: dev
  # "sha256:...". Takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica acts, and the others stand by.
replicaCount: 1

# By default the operator serves the release's namespace, and has no right outside it.
# With clusterWide it takes, in every namespace, the clusters annotated etcd.database.coreos.com/scope: clusterwide.
clusterWide: false
# Or it serves exactly these namespaces, which must exist, with no annotation needed.
watchNamespaces: []

# debug, info, warn or error.
logLevel: info
# Further flags, such as --default-etcd-version=3.5.16.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

rbac:
  create: true
  # A Role "<release>-tenant" in each served namespace, to bind to those who may manage etcd clusters there.
  tenantRole: false
serviceAccount:
  create: true
  # The default is the Deployment's name.
  name: ""
  annotations: {}

resources:
  requests: {cpu: 20m, memory: 64Mi}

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
