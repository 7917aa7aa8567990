# Unknown fields are kept at every level and none is required, because a key may come in any letter case.
# The operator checks each object too, and names in its status and events what is missing or unknown.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: etcdclusters.etcd.database.coreos.com
spec:
  group: etcd.database.coreos.com
  scope: Namespaced
  names:
    kind: EtcdCluster
    listKind: EtcdClusterList
    plural: etcdclusters
    singular: etcdcluster
    shortNames: [etcd, etcdclus]
  versions:
    - name: v1beta2
      served: true
      storage: true
      subresources:
        status: {}
        scale:
          specReplicasPath: .spec.size
          statusReplicasPath: .status.size
          labelSelectorPath: .status.selector
      additionalPrinterColumns:
        - {name: Size, type: integer, jsonPath: .spec.size}
        - {name: Members, type: integer, jsonPath: .status.size}
        - {name: Version, type: string, jsonPath: .status.currentVersion}
        - {name: Available, type: string, jsonPath: '.status.conditions[?(@.type=="Available")].status'}
        - {name: State, type: string, jsonPath: .status.state}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Valid, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Valid")].status'}
        - {name: Leader, type: string, priority: 1, jsonPath: .status.leader}
        - {name: Message, type: string, priority: 1, jsonPath: .status.message}
      schema:
        openAPIV3Schema:
          description: An etcd cluster that the operator creates, heals, resizes and upgrades.
          type: object
          x-kubernetes-preserve-unknown-fields: true
          properties:
            spec:
              description: >-
                The cluster that is wanted. The operator never writes here, and keys match in any letter case.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                size:
                  description: >-
                    Required. The number of members. An even size works, but survives no more failures than the odd size
                    below it.
                  type: integer
                  minimum: 1
                  maximum: 9
                version:
                  description: >-
                    The etcd release, such as "3.6.18" or "v3.6.18". If omitted, a new cluster gets the operator's
                    default and a running one stays as it is. Upgrades pass through every minor version on the way.
                    From 3.6 or later, it can be lowered by one minor version at a time.
                  type: string
                  maxLength: 128
                  x-kubernetes-validations:
                    - rule: self == '' || self.matches('^[vV]?[0-9]+[.][0-9]+[.][0-9]+')
                      message: must have all three parts, such as "3.6.18"
                repository:
                  description: >-
                    Where the image comes from, as <repository>:v<version>. The default is quay.io/coreos/etcd.
                  type: string
                image:
                  description: >-
                    An exact image or digest, instead of repository. It must hold the release that version names.
                  type: string
                paused:
                  description: Suspends all repair, resizing and upgrading. The members keep running.
                  type: boolean
                hibernate:
                  description: Stops every pod and keeps the PVCs. It needs PVCs.
                  type: boolean
                volumeRetention:
                  description: >-
                    What becomes of the PVCs when this object is deleted: Retain (the default) or Delete. Applying the
                    same manifest again revives a cluster from retained PVCs.
                  type: string
                  maxLength: 64
                  x-kubernetes-validations:
                    - rule: self.lowerAscii() in ['', 'retain', 'delete']
                      message: must be Retain or Delete
                pod:
                  description: The members' pods. Every edit rolls out, one member at a time.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    labels:
                      description: Extra labels. The key "app" and keys that start with "etcd_" are reserved.
                      type: object
                      additionalProperties: {type: string}
                    annotations:
                      description: Extra annotations. The key "etcd.version" is reserved.
                      type: object
                      additionalProperties: {type: string}
                    nodeSelector:
                      description: As in a PodSpec.
                      type: object
                      additionalProperties: {type: string}
                    affinity:
                      description: As in a PodSpec.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    antiAffinity:
                      description: Deprecated. Unless affinity is set, forbids two members on one node.
                      type: boolean
                    tolerations:
                      description: As in a PodSpec.
                      type: array
                      items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                    topologySpreadConstraints:
                      description: As in a PodSpec. By default members prefer different nodes and zones.
                      type: array
                      items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                    priorityClassName:
                      description: As in a PodSpec.
                      type: string
                    serviceAccountName:
                      description: As in a PodSpec.
                      type: string
                    imagePullSecrets:
                      description: As in a PodSpec.
                      type: array
                      items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                    resources:
                      description: The requests and limits of the etcd container and of the init containers.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    etcdEnv:
                      description: >-
                        The etcd container's environment, which is how etcd is tuned, as with ETCD_ELECTION_TIMEOUT.
                      type: array
                      items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                    securityContext:
                      description: The pod's security context. The default meets the "restricted" Pod Security Standard.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    containerSecurityContext:
                      description: >-
                        The containers' security context. The default meets the "restricted" Pod Security Standard.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    persistentVolumeClaimSpec:
                      description: >-
                        Each member's PVC. With no storage field, a new cluster gets 8Gi of the default StorageClass and
                        a running one keeps what it has. A larger size expands the PVCs; a smaller one or another class
                        replaces the members.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    emptyDir:
                      description: >-
                        Keeps the data on an emptyDir, instead of a PVC; {} is enough. It is lost if a majority of the
                        pods go at once.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        sizeLimit:
                          description: The most disk that a member's data may take, such as 4Gi.
                          x-kubernetes-int-or-string: true
                    inMemory:
                      description: >-
                        Keeps the data on a memory-backed emptyDir, instead of a PVC. It is lost if a majority of the
                        nodes restart at once.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        sizeLimit:
                          description: The most memory that a member's data may take, such as 1Gi.
                          x-kubernetes-int-or-string: true
                    overrides:
                      description: >-
                        A partial PodSpec, merged into each member's pod by name, for sidecars, init containers,
                        volumes, mounts, envFrom and the like. What safety rests on is refused by name.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    ClusterDomain:
                      description: >-
                        Appended to the members' host names after ".svc", such as ".cluster.local". Rarely needed.
                      type: string
                    busyboxImage:
                      description: Accepted from older manifests, and has no effect.
                      type: string
                    DNSTimeoutInSecond:
                      description: Accepted from older manifests, and has no effect.
                      type: integer
                      format: int64
                etcd:
                  description: Settings of etcd itself.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    quota:
                      description: >-
                        The size of the database at which etcd refuses writes, such as 4Gi. The default is what the
                        volume and the memory limit can hold, at most 8Gi.
                      x-kubernetes-int-or-string: true
                    extraArgs:
                      description: Further flags, each as --name=value. They are checked against the version.
                      type: array
                      items: {type: string}
                metrics:
                  description: etcd's metrics in plain HTTP, on the container port named metrics. It serves no keys.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    enabled:
                      description: The default is true for a new cluster.
                      type: boolean
                    port:
                      description: The default is 2381.
                      type: integer
                      minimum: 1024
                      maximum: 65535
                commonMetadata:
                  description: For every object that the operator makes for this cluster. An edit restarts nothing.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    labels:
                      description: The key "app" and keys that start with "etcd_" are reserved.
                      type: object
                      additionalProperties: {type: string}
                    annotations:
                      description: The key "etcd.version" is reserved.
                      type: object
                      additionalProperties: {type: string}
                networkPolicy:
                  description: The NetworkPolicy <name>-members, which says who can connect to the members.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    enabled:
                      description: >-
                        By default a new cluster has it while it has neither client TLS nor auth, and no other policy
                        selects its members.
                      type: boolean
                    clients:
                      description: >-
                        NetworkPolicyPeers that may use the client port. The default is the cluster's own namespace.
                      type: array
                      items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                service:
                  description: The Service <name>-client.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    type:
                      description: ClusterIP (the default), NodePort or LoadBalancer.
                      type: string
                      maxLength: 64
                      x-kubernetes-validations:
                        - rule: self.lowerAscii() in ['', 'clusterip', 'nodeport', 'loadbalancer']
                          message: must be ClusterIP, NodePort or LoadBalancer
                    annotations:
                      description: Extra annotations, such as those for a cloud's load balancer.
                      type: object
                      additionalProperties: {type: string}
                advertiseClientURLs:
                  description: >-
                    URLs by which clients outside Kubernetes reach the cluster, such as https://etcd.example.com:2379.
                  type: array
                  items: {type: string}
                quorumGuard:
                  description: >-
                    A PodDisruptionBudget, named as the cluster is, that allows only the evictions that quorum can
                    spare.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    enabled:
                      description: The default is true.
                      type: boolean
                TLS:
                  description: Encrypts and authenticates connections. Set one of auto, certManager and static.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    auto:
                      description: >-
                        The operator issues and renews every certificate under a CA of the cluster's own; {} is enough.
                        Clients mount the Secret <name>-client-tls, which holds tls.crt, tls.key and ca.crt.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        extraSANs:
                          description: Further host names and IP addresses for the server certificate.
                          type: array
                          items: {type: string}
                        validity:
                          description: How long a certificate is valid, such as "2160h". At least "1m".
                          type: string
                        caValidity:
                          description: How long the CA is valid, such as "87600h". At least "2m".
                          type: string
                        caRotation:
                          description: >-
                            Automatic (the default) or Manual. Manual keeps serving under the old CA until the change is
                            approved, for clients that read the CA only when they start.
                          type: string
                          maxLength: 64
                          x-kubernetes-validations:
                            - rule: self.lowerAscii() in ['', 'automatic', 'manual']
                              message: must be Automatic or Manual
                        keyAlgorithm:
                          description: ECDSA (the default) or RSA. A running CA keeps its key until it is rotated.
                          type: string
                        clients:
                          description: Further client certificates.
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              secretName:
                                description: Required. The Secret to write.
                                type: string
                              commonName:
                                description: The name by which etcd's auth knows this client. It may be empty.
                                type: string
                    clientAuth:
                      description: >-
                        Required (the default) or None. With None, clients need only the CA and a password. It needs
                        auth.
                      type: string
                    certManager:
                      description: >-
                        The operator asks cert-manager for the certificates of the client port. Clients mount the Secret
                        <name>-cm-client.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        issuerRef:
                          description: Required. As in a Certificate.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            name:
                              description: Required. The issuer's name.
                              type: string
                            kind:
                              description: The default is Issuer.
                              type: string
                            group:
                              description: The default is cert-manager.io.
                              type: string
                        extraSANs:
                          description: Further host names and IP addresses for the server certificate.
                          type: array
                          items: {type: string}
                        validity:
                          description: How long a certificate is valid, at least "1h". The default is cert-manager's.
                          type: string
                        caConfigMap:
                          description: >-
                            A ConfigMap with the issuer's CA, as {name, key} or its name alone, for an issuer that
                            writes no ca.crt.
                          x-kubernetes-preserve-unknown-fields: true
                    static:
                      description: >-
                        Certificates that you supply, in Secrets of this namespace. Each Secret may also use the keys
                        tls.crt, tls.key and ca.crt.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        member:
                          description: The members' certificates.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            peerSecret:
                              description: >-
                                Turns on TLS between members. Holds peer.crt, peer.key and peer-ca.crt, for
                                *.<name>.<namespace>.svc. If only serverSecret is given, the operator finds a
                                certificate for the peers itself.
                              type: string
                            serverSecret:
                              description: >-
                                With operatorSecret, turns on TLS for clients. Holds server.crt, server.key and
                                server-ca.crt, for *.<name>.<namespace>.svc, <name>-client.<namespace>.svc and
                                localhost.
                              type: string
                        operatorSecret:
                          description: >-
                            The operator's own client certificate. Holds etcd-client.crt, etcd-client.key and
                            etcd-client-ca.crt.
                          type: string
                        caConfigMap:
                          description: A CA bundle that is kept apart from the Secrets.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            name:
                              description: Required. The ConfigMap's name.
                              type: string
                            key:
                              description: The default is ca.crt.
                              type: string
                auth:
                  description: etcd's own authentication. An EtcdUser makes a further user.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    rootSecret:
                      description: A Secret whose key "password" is root's password. Setting it turns authentication on.
                      type: string
                maintenance:
                  description: Compaction, defragmentation, and what is done when etcd hits its quota.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    defragment:
                      description: When a member's database file is rewritten to give back unused space.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        enabled:
                          description: The default is true. A member serves nothing while it is defragmented.
                          type: boolean
                        minWastePercent:
                          description: How much of the file must be unused. The default is 45.
                          type: integer
                          minimum: 1
                          maximum: 99
                        minSize:
                          description: How large the file must be. The default is 100Mi.
                          x-kubernetes-int-or-string: true
                    compaction:
                      description: >-
                        Drops old revisions once the database has passed half its quota, but never past what a working
                        continuous backup has stored.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        enabled:
                          description: The default is true, unless pod.etcdEnv has ETCD_AUTO_COMPACTION_RETENTION.
                          type: boolean
                        keep:
                          description: How much history is kept, where the quota allows. The default is 1h.
                          type: string
                    compactOnNoSpace:
                      description: >-
                        Whether less than compaction.keep may be kept, to stay under the quota or to get below it. The
                        default is true where compaction is on.
                      type: boolean
                standby:
                  description: >-
                    Makes this a standby, which follows one source revision for revision and serves no client. Removing
                    the field promotes it. On a cluster that has other data, it waits for your consent.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    etcdCluster:
                      description: An EtcdCluster to follow.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        name:
                          description: Its name.
                          type: string
                        namespace:
                          description: >-
                            Its namespace, if that is another. It must then list this cluster as <namespace>/<name> in
                            its annotation etcd.database.coreos.com/standbys.
                          type: string
                    externalEtcd:
                      description: An ExternalEtcd to follow.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        name:
                          description: Its name, in this namespace.
                          type: string
                    backup:
                      description: An EtcdBackup whose store to follow.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        name:
                          description: Its name, in this namespace.
                          type: string
                        snapshot:
                          description: The last part of one snapshot's name, to hold only that.
                          type: string
                    storageType:
                      description: S3, ABS, GCS or OSS, which selects the block of that name.
                      type: string
                    s3:
                      description: As in an EtcdBackup. The credentials need only list and read.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    abs:
                      description: As in an EtcdBackup. The credentials need only list and read.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    gcs:
                      description: As in an EtcdBackup. The credentials need only list and read.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    oss:
                      description: As in an EtcdBackup. The credentials need only list and read.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    encryptionSecret:
                      description: >-
                        The Secret with the backup's `key`. With backup.name it defaults to that EtcdBackup's.
                      type: string
                    clusterID:
                      description: >-
                        Whose backup to follow, where several clusters have stored theirs at the same path. The standby
                        follows that cluster through its restores.
                      type: string
                recovery:
                  description: How lost members are dealt with. Recovery that loses no write is always automatic.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    afterSeconds:
                      description: >-
                        How long a member that may still return, such as one on an unreachable node, is waited for
                        before it is replaced. The default is 300.
                      type: integer
                      minimum: 0
                    policy:
                      description: >-
                        For recovery that may drop acknowledged writes. Manual, the default, says what could be lost
                        and waits for consent. Automatic goes ahead.
                      type: string
                    backup:
                      description: >-
                        The name of an EtcdBackup to recover from. A new cluster starts from what its store holds,
                        and empty only if the store can be read and holds nothing.
                      type: string
                    maxLossSeconds:
                      description: When more than this could be lost, Automatic waits for consent as Manual does.
                      type: integer
                      minimum: 0
                    keepSafetyCopies:
                      description: >-
                        How long the snapshots and PVCs in status.safetyCopies are kept, such as 30d. The default is 7d.
                        They go only once a later backup has been read through.
                      type: string
            status:
              description: What etcd last said. Written by the operator.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                phase:
                  description: Creating, Running or Failed. The conditions say more.
                  type: string
                reason:
                  description: What is wrong, if anything.
                  type: string
                state:
                  description: The worst that is true of the cluster, as one word. Settled if nothing is wrong or under way.
                  type: string
                message:
                  description: Its cause.
                  type: string
                nextStep:
                  description: What to do about it, unless the message says that.
                  type: string
                problems:
                  description: Why members do not start or were killed, and which steps were refused.
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      member:
                        description: Empty for a step that was refused.
                        type: string
                      reason:
                        description: The kind of failure, such as ImageUnavailable or OutOfMemory.
                        type: string
                      message:
                        description: The cause, in the words of whoever refused.
                        type: string
                      nextStep:
                        description: What to do about it.
                        type: string
                observedGeneration:
                  description: The generation of the spec that this status describes.
                  type: integer
                  format: int64
                controlPaused:
                  description: Whether the operator has seen spec.paused.
                  type: boolean
                size:
                  description: The number of members in etcd's membership, ready or not.
                  type: integer
                selector:
                  description: The label selector of the members' pods, for the scale subresource.
                  type: string
                serviceName:
                  description: The Service for clients.
                  type: string
                clientPort:
                  description: That Service's port.
                  type: integer
                clusterID:
                  description: etcd's cluster ID, in hexadecimal.
                  type: string
                leader:
                  description: The name of the member that leads.
                  type: string
                currentVersion:
                  description: The release that the members run.
                  type: string
                targetVersion:
                  description: The goal of the upgrade or downgrade under way, if any.
                  type: string
                snapshotBeforeVersionChange:
                  description: The object that holds the data from before the last change of minor version, as bucket/key.
                  type: string
                members:
                  description: The members' names, by readiness.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    ready:
                      description: Those that serve clients.
                      type: array
                      items: {type: string}
                    unready:
                      description: Those that do not.
                      type: array
                      items: {type: string}
                memberDetails:
                  description: One entry for each member.
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      name:
                        description: The name of the member, of its pod and of its PVC.
                        type: string
                      id:
                        description: etcd's member ID, in hexadecimal.
                        type: string
                      role:
                        description: leader, follower, learner, joining, defragmenting or down.
                        type: string
                      node:
                        description: The node that its pod is on.
                        type: string
                      version:
                        description: The release that it runs.
                        type: string
                      dbSize:
                        description: The size of its database file, rounded up to two digits of MiB.
                        type: string
                      quota:
                        description: The size at which it refuses writes.
                        type: string
                alarms:
                  description: The alarms that etcd has raised. It refuses writes while there is one.
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      type:
                        description: NOSPACE or CORRUPT.
                        type: string
                      member:
                        description: The member that it names, by its ID if it has left.
                        type: string
                incident:
                  description: Present while no majority can return on its own data.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    id:
                      description: Names this loss of the quorum.
                      type: string
                    since:
                      description: When the quorum was found lost, as in RFC 3339.
                      type: string
                    survivors:
                      description: The members whose data may be whole.
                      type: array
                      items: {type: string}
                    source:
                      description: The survivor or backup that a recovery would start from. Empty if there is none, or none yet.
                      type: string
                    revision:
                      description: Its revision.
                      type: integer
                      format: int64
                    loss:
                      description: What could be lost.
                      type: string
                    approve:
                      description: The value of the approve annotation that consents.
                      type: string
                    command:
                      description: The kubectl command that consents.
                      type: string
                safetyCopies:
                  description: What restores, recoveries and changes of minor have left behind, in case they were a mistake.
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      snapshot:
                        description: A snapshot's bucket and key.
                        type: string
                      pvc:
                        description: A PVC of an earlier epoch.
                        type: string
                      expires:
                        description: From when it may be deleted. Without this, it stays until you delete it.
                        type: string
                standby:
                  description: How far a standby has come. It is written at most every 3 s.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    source:
                      description: What it follows.
                      type: string
                    clusterID:
                      description: The source's cluster ID.
                      type: string
                    revision:
                      description: The last revision that it has applied.
                      type: integer
                      format: int64
                    lagSeconds:
                      description: >-
                        How long ago it last had all that its source offered. It is absent while that is not known.
                      type: integer
                    lastChange:
                      description: When the source made that revision, if that is known.
                      type: string
                lastRecovery:
                  description: The last time that the cluster started anew from a snapshot, or was promoted.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    time:
                      description: When, as in RFC 3339.
                      type: string
                    source:
                      description: Where the snapshot came from.
                      type: string
                    revision:
                      description: The snapshot's revision.
                      type: integer
                      format: int64
                    loss:
                      description: What the recovery or the promotion may have lost.
                      type: string
                conditions:
                  description: >-
                    Valid says whether the spec can be followed, Available whether a quorum serves, and Degraded whether
                    a member is missing. Progressing is False with the reason Settled once the cluster matches its spec.
                    VersionSupported is False for a release of etcd that is past its end of life or has a known defect.
                    Following says whether a standby keeps up with its source.
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      type:
                        description: The condition's name.
                        type: string
                      status:
                        description: True or False.
                        type: string
                      reason:
                        description: The cause, as one word for programs.
                        type: string
                      message:
                        description: The cause, for people.
                        type: string
                      lastTransitionTime:
                        description: When status last changed, as in RFC 3339.
                        type: string
                      lastUpdateTime:
                        description: When anything in this condition last changed, as in RFC 3339.
                        type: string
