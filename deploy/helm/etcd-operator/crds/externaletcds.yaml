# Unknown fields are kept at every level and none is required, because a key may come in any letter case.
# The operator checks each object too, and names in its status and events what is missing or unknown.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: externaletcds.etcd.database.coreos.com
spec:
  group: etcd.database.coreos.com
  scope: Namespaced
  names:
    kind: ExternalEtcd
    listKind: ExternalEtcdList
    plural: externaletcds
    singular: externaletcd
    shortNames: [extetcd]
  versions:
    - name: v1beta2
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Members, type: integer, jsonPath: .status.size}
        - {name: Version, type: string, jsonPath: .status.currentVersion}
        - {name: Available, type: string, jsonPath: '.status.conditions[?(@.type=="Available")].status'}
        - {name: Health, type: string, jsonPath: '.status.conditions[?(@.type=="Degraded")].reason'}
        - {name: Guarded, type: string, jsonPath: '.status.conditions[?(@.type=="QuorumGuarded")].status'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Leader, type: string, priority: 1, jsonPath: .status.leader}
        - {name: Reason, type: string, priority: 1, jsonPath: .status.reason}
      schema:
        openAPIV3Schema:
          description: >-
            An etcd that something else runs, to be watched, backed up, maintained and guarded. The operator never
            starts, stops or reconfigures its members.
          type: object
          x-kubernetes-preserve-unknown-fields: true
          properties:
            spec:
              description: How to reach it, and what to do for it. Keys match in any letter case.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                endpoints:
                  description: >-
                    Required. Client URLs of one cluster, such as https://10.0.0.1:2379. Other members are found at the
                    URLs that they advertise.
                  type: array
                  items: {type: string}
                clientTLSSecret:
                  description: >-
                    A Secret with tls.crt, tls.key and ca.crt, or etcd-client.crt, etcd-client.key and
                    etcd-client-ca.crt.
                  type: string
                caConfigMap:
                  description: A CA bundle that is kept apart from the Secret. Alone, it means TLS with no client certificate.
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
                  description: For an etcd whose authentication is on.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    rootSecret:
                      description: A Secret whose key "password" is root's password.
                      type: string
                maintenance:
                  description: Defragmentation, and what is done when etcd hits its quota. Off unless set; {} is enough.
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
                          description: The default is true once compaction is written, and false otherwise.
                          type: boolean
                        keep:
                          description: How much history is kept, where the quota allows. The default is 1h.
                          type: string
                    compactOnNoSpace:
                      description: >-
                        Whether less than compaction.keep may be kept, to stay under the quota or to get below it. The
                        default is true where compaction is on.
                      type: boolean
                quorumGuard:
                  description: >-
                    A pod on each member's node, Ready only while that member is healthy, under a PodDisruptionBudget, so
                    that a drain waits when the quorum cannot spare the node.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    enabled:
                      description: The default is false.
                      type: boolean
                    nodeSelector:
                      description: >-
                        Selects the members' nodes. The default is that of the guard that is there, or else the label
                        node-role.kubernetes.io/control-plane.
                      type: object
                      additionalProperties: {type: string}
                    tolerations:
                      description: >-
                        As in a PodSpec, but none may tolerate a cordoned node. The default tolerates control-plane nodes
                        and nodes that have failed.
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    priorityClassName:
                      description: As in a PodSpec.
                      type: string
            status:
              description: What etcd last said. Written by the operator.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                phase:
                  description: Running, Unavailable or Invalid. The conditions say more.
                  type: string
                reason:
                  description: What is wrong, if anything.
                  type: string
                observedGeneration:
                  description: The generation of the spec that this status describes.
                  type: integer
                  format: int64
                size:
                  description: The number of members in etcd's membership, ready or not.
                  type: integer
                clusterID:
                  description: etcd's cluster ID, in hexadecimal.
                  type: string
                leader:
                  description: The name of the member that leads.
                  type: string
                currentVersion:
                  description: The oldest release that a member runs.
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
                        description: Its name in etcd.
                        type: string
                      id:
                        description: etcd's member ID, in hexadecimal.
                        type: string
                      role:
                        description: leader, follower, learner, defragmenting or down.
                        type: string
                      node:
                        description: The node that it runs on, if a guard is there.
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
                conditions:
                  description: >-
                    Valid says whether the spec can be followed, Available whether a quorum serves, and Degraded whether
                    a member is missing or an alarm is raised. Beside them are Progressing, QuorumGuarded, HasSpace,
                    Consistent and VersionSupported.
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
