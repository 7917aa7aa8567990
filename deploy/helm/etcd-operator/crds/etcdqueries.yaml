# Unknown fields are kept at every level and none is required, because a key may come in any letter case.
# The operator checks each object too, and names in its status and events what is missing or unknown.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: etcdqueries.etcd.database.coreos.com
spec:
  group: etcd.database.coreos.com
  scope: Namespaced
  names:
    kind: EtcdQuery
    listKind: EtcdQueryList
    plural: etcdqueries
    singular: etcdquery
  versions:
    - name: v1beta2
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Type, type: string, jsonPath: .spec.queryType}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Reason, type: string, priority: 1, jsonPath: .status.reason}
      schema:
        openAPIV3Schema:
          description: >-
            One question about a backup. `kubectl etcd history` and `diff` make it, read the answer from a scratch pod,
            and delete it. The operator deletes it after an hour. Whoever may create one can read every key.
          type: object
          x-kubernetes-preserve-unknown-fields: true
          properties:
            spec:
              description: The question. Keys match in any letter case.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                queryType:
                  description: Required. History for each change, or Diff for what differs between two points.
                  type: string
                backupSource:
                  description: >-
                    Required. The backup, in the fields of an EtcdRestore: backup, or storageType and its block;
                    clusterID; encryptionSecret.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                key:
                  description: One key.
                  type: string
                prefix:
                  description: Instead, every key that starts with this. With neither, all keys.
                  type: string
                fromRevision:
                  description: For a History, the first revision to show. For a Diff, the point to compare from.
                  type: integer
                  minimum: 1
                fromTime:
                  description: The same by time, as in RFC 3339.
                  type: string
                toRevision:
                  description: For a Diff, the point to compare to. The default is the latest.
                  type: integer
                  minimum: 1
                toTime:
                  description: The same by time, as in RFC 3339.
                  type: string
                etcdCluster:
                  description: For a Diff, a cluster to compare to as it is now.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    name:
                      description: Its name, in this namespace.
                      type: string
                showValues:
                  description: Whether the answer has the values too.
                  type: boolean
                readerTokenHash:
                  description: Required. The SHA-256 of the token that the scratch pod gives the answer for.
                  type: string
            status:
              description: How far the answer has come.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                phase:
                  description: Queued, Replaying, Reading, Succeeded, Failed or Invalid.
                  type: string
                succeeded:
                  description: True once the answer can be read.
                  type: boolean
                reason:
                  description: What is wrong.
                  type: string
                pod:
                  description: The scratch pod that holds the answer.
                  type: string
                fingerprint:
                  description: The SHA-256 of that pod's certificate.
                  type: string
                progress:
                  description: The transfer under way.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    bytes:
                      description: How much has been read.
                      type: integer
                    totalBytes:
                      description: About how much there is, if known.
                      type: integer
                observedGeneration:
                  description: The generation of the spec that this status is about.
                  type: integer
                conditions:
                  description: Valid is about the spec, and Succeeded about the answer.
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
