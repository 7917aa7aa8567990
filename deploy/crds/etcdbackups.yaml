# Unknown fields are kept at every level and none is required, because a key may come in any letter case.
# The operator checks each object too, and names in its status and events what is missing or unknown.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: etcdbackups.etcd.database.coreos.com
spec:
  group: etcd.database.coreos.com
  scope: Namespaced
  names:
    kind: EtcdBackup
    listKind: EtcdBackupList
    plural: etcdbackups
    singular: etcdbackup
  versions:
    - name: v1beta2
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Succeeded, type: boolean, jsonPath: .status.succeeded}
        - {name: Restorable, type: string, jsonPath: '.status.conditions[?(@.type=="Restorable")].status'}
        - {name: Last, type: date, jsonPath: .status.lastSuccessDate}
        - {name: Revision, type: integer, jsonPath: .status.etcdRevision}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Next, type: string, priority: 1, jsonPath: .status.nextRun}
        - {name: Reason, type: string, priority: 1, jsonPath: .status.Reason}
      schema:
        openAPIV3Schema:
          description: Snapshots of an etcd cluster, and optionally every change. Deleting it leaves what is stored alone.
          type: object
          x-kubernetes-preserve-unknown-fields: true
          properties:
            spec:
              description: What to back up, where to and when. Keys match in any letter case.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                etcdCluster:
                  description: >-
                    The EtcdCluster to back up, which brings its TLS and login. Give this, externalEtcd or
                    etcdEndpoints.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    name:
                      description: Its name, in this namespace.
                      type: string
                externalEtcd:
                  description: Instead of etcdCluster, an ExternalEtcd to back up, which brings its TLS and login.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    name:
                      description: Its name, in this namespace.
                      type: string
                etcdEndpoints:
                  description: Client URLs of one etcd cluster, which need not be an EtcdCluster.
                  type: array
                  items:
                    type: string
                clientTLSSecret:
                  description: >-
                    For etcdEndpoints. A Secret with etcd-client.crt, etcd-client.key and etcd-client-ca.crt, or
                    tls.crt, tls.key and ca.crt.
                  type: string
                suspend:
                  description: Takes no snapshot and stops the change log. What is stored is still checked.
                  type: boolean
                storageType:
                  description: >-
                    S3, ABS, GCS or OSS, which selects the block of that name. Omitted, it means the operator's platform
                    store.
                  type: string
                s3:
                  description: Amazon S3, or a compatible store such as MinIO or Ceph.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    path:
                      description: >-
                        Required. <bucket>/<key>, optionally after s3://. A periodic backup adds _v<revision>_<time> to
                        it.
                      type: string
                    awsSecret:
                      description: A Secret with the AWS files `credentials` and, optionally, `config`.
                      type: string
                    endpoint:
                      description: The store's URL. Empty means AWS.
                      type: string
                    region:
                      description: Defaults to the Secret's, and is otherwise discovered.
                      type: string
                    forcePathStyle:
                      description: >-
                        Put the bucket in the path of the URL. That happens anyway when the bucket has no host name.
                      type: boolean
                    caConfigMap:
                      description: >-
                        A ConfigMap with the endpoint's CA certificates, as {name, key}, or its name alone. The key
                        defaults to ca.crt.
                      x-kubernetes-preserve-unknown-fields: true
                    serverSideEncryption:
                      description: AES256, aws:kms or aws:kms:dsse, for each object that is written.
                      type: string
                    kmsKeyID:
                      description: The KMS key for aws:kms and aws:kms:dsse. The default is the account's own for S3.
                      type: string
                    roleARN:
                      description: A role to assume, with the external ID namespace:<this namespace>.
                      type: string
                abs:
                  description: Azure Blob Storage.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    path:
                      description: Required. <container>/<key>. A periodic backup adds _v<revision>_<time> to it.
                      type: string
                    absSecret:
                      description: A Secret with `storage-account`, `storage-key` and, optionally, `cloud`.
                      type: string
                    endpoint:
                      description: The account's URL. Empty means the usual one in its cloud.
                      type: string
                    caConfigMap:
                      description: >-
                        A ConfigMap with the endpoint's CA certificates, as {name, key}, or its name alone. The key
                        defaults to ca.crt.
                      x-kubernetes-preserve-unknown-fields: true
                gcs:
                  description: Google Cloud Storage.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    path:
                      description: >-
                        Required. <bucket>/<key>, optionally after gs://. A periodic backup adds _v<revision>_<time> to
                        it.
                      type: string
                    gcpSecret:
                      description: A Secret with a service account's `credentials.json`, or an `access-token`.
                      type: string
                    endpoint:
                      description: The store's URL. Empty means Google's.
                      type: string
                    caConfigMap:
                      description: >-
                        A ConfigMap with the endpoint's CA certificates, as {name, key}, or its name alone. The key
                        defaults to ca.crt.
                      x-kubernetes-preserve-unknown-fields: true
                oss:
                  description: Alibaba Cloud OSS.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    path:
                      description: Required. <bucket>/<key>. A periodic backup adds _v<revision>_<time> to it.
                      type: string
                    customDomain:
                      description: Says that endpoint is a domain that is bound to the bucket, as new accounts need.
                      type: boolean
                    ossSecret:
                      description: A Secret with `accessKeyID` and `accessKeySecret`.
                      type: string
                    endpoint:
                      description: The region's URL. Defaults to https://oss-cn-hangzhou.aliyuncs.com.
                      type: string
                    caConfigMap:
                      description: >-
                        A ConfigMap with the endpoint's CA certificates, as {name, key}, or its name alone. The key
                        defaults to ca.crt.
                      x-kubernetes-preserve-unknown-fields: true
                createBucket:
                  description: Create the bucket or container if it is missing. On by default for OSS only.
                  type: boolean
                compression:
                  description: zstd, or none, which is the default.
                  type: string
                encryptionSecret:
                  description: >-
                    A Secret whose `key`, of at least 32 random bytes, encrypts the snapshots. Without that key they
                    cannot be restored.
                  type: string
                backupPolicy:
                  description: When to back up, and what to keep. With no interval, schedule or continuous, it runs once.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    backupIntervalInSecond:
                      description: Seconds from one snapshot to the next.
                      type: integer
                      minimum: 0
                    schedule:
                      description: A cron schedule in UTC, such as "0 3 * * *", in place of an interval.
                      type: string
                    continuous:
                      description: >-
                        Also store every change, normally within a second, so that any revision or time can be restored.
                        Snapshots are then taken as the change log grows, and on any schedule.
                      type: boolean
                    maxLagSeconds:
                      description: >-
                        For a continuous backup, how long changes are gathered before they are stored. A higher value
                        writes fewer objects. Defaults to 1.
                      type: integer
                      minimum: 1
                      maximum: 3600
                    timeoutInSecond:
                      description: A limit on one run. Without it, only a stalled transfer times out.
                      type: integer
                    maxBackups:
                      description: How many snapshots to keep. 0 keeps all.
                      type: integer
                      minimum: 0
                    maxAge:
                      description: How long to keep snapshots, such as 30d or 12h. The newest is always kept.
                      type: string
                    verify:
                      description: >-
                        Restore each snapshot into a scratch etcd. A continuous backup also replays its change log, at
                        least daily, and compares the result with the snapshot.
                      type: boolean
            status:
              description: How the latest run went, and what is stored.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                phase:
                  description: >-
                    Scheduled, Queued, Connecting, Uploading, Verifying, Pruning, Streaming, Succeeded, Waiting,
                    Retrying or Invalid.
                  type: string
                succeeded:
                  description: Whether the latest run stored a snapshot.
                  type: boolean
                Reason:
                  description: Why it did not.
                  type: string
                etcdVersion:
                  description: The version of the member that gave the last good snapshot.
                  type: string
                etcdRevision:
                  description: etcd's revision just before that snapshot.
                  type: integer
                lastSuccessDate:
                  description: When that snapshot was started, as in RFC 3339.
                  type: string
                  nullable: true
                lastSnapshot:
                  description: The last good snapshot.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    object:
                      description: Its bucket and key.
                      type: string
                    size:
                      description: Its stored size in bytes.
                      type: integer
                    sha256:
                      description: The SHA-256 of the plain snapshot.
                      type: string
                    revision:
                      description: It holds at least this revision.
                      type: integer
                    durationMilliseconds:
                      description: How long it took to store.
                      type: integer
                    clusterID:
                      description: The ID of the etcd cluster that it is of.
                      type: string
                restorableFrom:
                  description: >-
                    The time of the oldest snapshot that is kept. For a continuous backup, the start of the latest
                    unbroken timeline.
                  type: string
                restorableFromRevision:
                  description: For a continuous backup, the revision at restorableFrom.
                  type: integer
                restorableTo:
                  description: >-
                    The time of the newest snapshot. For a continuous backup, every write acknowledged before this is
                    stored; it stands still while the cluster is idle.
                  type: string
                restorableRevision:
                  description: The newest revision that is known to be stored.
                  type: integer
                changeLog:
                  description: How a continuous backup's change log stands.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    timeline:
                      description: The name of the unbroken run of revisions that is being written.
                      type: string
                    current:
                      description: Whether the log is keeping up, so that it holds all but the last seconds.
                      type: boolean
                    lagSeconds:
                      description: How far back the writes go that may not be stored, to within a tenth.
                      type: integer
                    earlierTimelinesFrom:
                      description: The first time that can be restored from timelines before this one, if any are kept.
                      type: string
                    earlierTimelines:
                      description: The first and the last 19 of those timelines, oldest first.
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          clusterID:
                            description: The ID of the etcd cluster that it is of.
                            type: string
                          from:
                            description: The first time that it can restore.
                            type: string
                          fromRevision:
                            description: The revision at that time.
                            type: integer
                          to:
                            description: The time of its last change.
                            type: string
                          toRevision:
                            description: The revision of that change.
                            type: integer
                encryption:
                  description: What backups are encrypted with. It outlasts spec.encryptionSecret until you consent.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    secret:
                      description: The Secret's name.
                      type: string
                    since:
                      description: When the spec first named it, as in RFC 3339.
                      type: string
                lastChecked:
                  description: When the store was last seen to hold this. Over five minutes ago, the status may be out of date.
                  type: string
                lastVerified:
                  description: The last time that verify restored the backup into a scratch etcd.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    time:
                      description: When, as in RFC 3339.
                      type: string
                    revision:
                      description: The revision that the scratch etcd served.
                      type: integer
                    keys:
                      description: How many keys it had.
                      type: integer
                    seconds:
                      description: How long it took to fetch, replay and start, rounded up.
                      type: integer
                nextRun:
                  description: When the next snapshot, or the next try, is due.
                  type: string
                progress:
                  description: The transfer under way.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    bytes:
                      description: How much of the plain snapshot has passed.
                      type: integer
                    totalBytes:
                      description: About how much there is, if known.
                      type: integer
                observedGeneration:
                  description: The generation of the spec that this status is about.
                  type: integer
                conditions:
                  description: >-
                    Valid is about the spec and Succeeded about the latest run. Restorable is True while the store is
                    seen to hold the latest state. Verified and Pruned appear with verify and retention, and Streaming
                    with continuous. Complete is False if etcd has v2 keys, which no snapshot holds.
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
                        description: When anything here last changed, as in RFC 3339.
                        type: string
