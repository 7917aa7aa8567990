# Unknown fields are kept at every level and none is required, because a key may come in any letter case.
# The operator checks each object too, and names in its status and events what is missing or unknown.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: etcdrestores.etcd.database.coreos.com
spec:
  group: etcd.database.coreos.com
  scope: Namespaced
  names:
    kind: EtcdRestore
    listKind: EtcdRestoreList
    plural: etcdrestores
    singular: etcdrestore
  versions:
    - name: v1beta2
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Cluster, type: string, jsonPath: .spec.etcdCluster.name}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Succeeded, type: boolean, jsonPath: .status.succeeded}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Reason, type: string, priority: 1, jsonPath: .status.reason}
      schema:
        openAPIV3Schema:
          description: Replaces a cluster's data with a backup, or creates a cluster from one. It runs once, like a Job.
          type: object
          x-kubernetes-preserve-unknown-fields: true
          properties:
            spec:
              description: What to restore, and into which cluster. Keys match in any letter case.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                etcdCluster:
                  description: >-
                    Required. The cluster to restore into. Any fields of an EtcdCluster's spec beside `name`, such as
                    size, version and pod, are used to create it if there is none.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    name:
                      description: Its name, in this namespace.
                      type: string
                backup:
                  description: An EtcdBackup to restore from, in place of a storage block.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    name:
                      description: Its name. In the platform store, the object itself need not exist any more.
                      type: string
                    snapshot:
                      description: The last part of one snapshot's name. Omitted, it means the latest.
                      type: string
                clusterID:
                  description: >-
                    Whose data to restore, where several clusters have stored theirs at the same path. It is a cluster
                    ID in hexadecimal, from the message of a restore that could not choose.
                  type: string
                toRevision:
                  description: >-
                    For a continuous backup, the last revision to include. With neither this nor toTime, the latest.
                  type: integer
                  minimum: 1
                toTime:
                  description: >-
                    For a continuous backup, the time whose state to restore, as in RFC 3339, such as
                    2026-02-27T13:05:09Z.
                  type: string
                backupStorageType:
                  description: S3, ABS, GCS or OSS, which selects the block of that name.
                  type: string
                storageType:
                  description: The same as backupStorageType.
                  type: string
                s3:
                  description: Amazon S3, or a compatible store such as MinIO or Ceph.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    path:
                      description: >-
                        Required. <bucket>/<key>, optionally after s3://. One object, or a periodic backup's path, which
                        means its latest snapshot.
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
                      description: >-
                        Required. <container>/<key>. One object, or a periodic backup's path, which means its latest
                        snapshot.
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
                        Required. <bucket>/<key>, optionally after gs://. One object, or a periodic backup's path, which
                        means its latest snapshot.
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
                      description: >-
                        Required. <bucket>/<key>. One object, or a periodic backup's path, which means its latest
                        snapshot.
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
                encryptionSecret:
                  description: The Secret with the backup's `key`. With backup.name it defaults to that EtcdBackup's.
                  type: string
                keyPrefix:
                  description: >-
                    Makes only the keys with this prefix as they were at that point, by ordinary writes to the running
                    cluster.
                  type: string
                unchangedSince:
                  description: >-
                    With keyPrefix, a revision of the cluster. A key that has changed after it is left alone, and fails
                    the restore. The default is the cluster's revision when the restore begins.
                  type: integer
                  minimum: 1
                keepReplaced:
                  description: >-
                    Store a snapshot of the present data beside the backup first, so that the restore can be undone. On
                    by default.
                  type: boolean
                ttlSecondsAfterFinished:
                  description: Delete this object so long after it has succeeded or failed.
                  type: integer
                  minimum: 0
            status:
              description: How far the restore has come.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                phase:
                  description: >-
                    Queued, Verifying, Replaying, Keeping, Restoring, Transferring, Writing, Succeeded, AlreadyDone,
                    Waiting, Retrying, Failed or Invalid.
                  type: string
                succeeded:
                  description: True once a quorum serves the restored data.
                  type: boolean
                reason:
                  description: What is wrong, or what is waited for.
                  type: string
                snapshot:
                  description: What is restored.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    object:
                      description: Its bucket and key.
                      type: string
                    sha256:
                      description: The SHA-256 of the plain snapshot.
                      type: string
                    revision:
                      description: The newest revision that it holds.
                      type: integer
                    time:
                      description: When the source had that state, if it is known.
                      type: string
                replacedSnapshot:
                  description: >-
                    The bucket and key of a snapshot of the data that was replaced. Restoring it undoes this restore.
                  type: string
                replacedBackup:
                  description: >-
                    The EtcdBackup whose store and key that snapshot has. Without one, it has those of the restored
                    backup.
                  type: string
                unchangedSince:
                  description: With keyPrefix, the revision that spec.unchangedSince came to.
                  type: integer
                  format: int64
                keys:
                  description: With keyPrefix, what was done. A count of zero is left out.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    put:
                      description: Keys that were brought back, or given their earlier value or lease.
                      type: integer
                    deleted:
                      description: Keys that did not exist at that point.
                      type: integer
                    withLease:
                      description: Of those that were put, the ones that have a lease.
                      type: integer
                    conflicts:
                      description: Keys that were left alone, since they had changed meanwhile.
                      type: integer
                startTime:
                  description: >-
                    When the operator first worked on this spec. A restore that cannot begin within a day of that
                    lapses.
                  type: string
                completionTime:
                  description: When it succeeded or failed, as in RFC 3339.
                  type: string
                failedSpecHash:
                  description: Identifies the spec that failed. Editing the spec starts the restore again.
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
                  description: Valid is about the spec, and Succeeded about the restore.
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
