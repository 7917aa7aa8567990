# Unknown fields are kept at every level and none is required, because a key may come in any letter case.
# The operator checks each object too, and names in its status and events what is missing or unknown.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: etcdusers.etcd.database.coreos.com
spec:
  group: etcd.database.coreos.com
  scope: Namespaced
  names:
    kind: EtcdUser
    listKind: EtcdUserList
    plural: etcdusers
    singular: etcduser
  versions:
    - name: v1beta2
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Cluster, type: string, jsonPath: .spec.etcdCluster.name}
        - {name: Username, type: string, jsonPath: .status.username}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
      schema:
        openAPIV3Schema:
          description: A user of an etcd cluster, with its own role and a Secret to connect with. Deleting it removes the user.
          type: object
          x-kubernetes-preserve-unknown-fields: true
          properties:
            spec:
              description: The user that is wanted. Keys match in any letter case.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                etcdCluster:
                  description: Required. Its cluster, which must have auth.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    name:
                      description: Its name, in this namespace.
                      type: string
                username:
                  description: Its name in etcd. The default is this object's.
                  type: string
                permissions:
                  description: The keys that it may use.
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      prefix:
                        description: Every key that starts with this. An empty one means all keys.
                        type: string
                      key:
                        description: Instead of prefix, one key.
                        type: string
                      access:
                        description: Required. Read, Write or ReadWrite.
                        type: string
                passwordSecret:
                  description: A Secret whose key "password" is the password. By default one is generated.
                  type: string
                secretName:
                  description: >-
                    The Secret to write, with endpoints, username and password, and under TLS ca.crt, tls.crt and
                    tls.key. The default is <name>-etcd.
                  type: string
                certificateLogin:
                  description: >-
                    Puts the username in the certificate, for clients that take no password, such as kube-apiserver.
                    etcd's JSON gateway refuses such a certificate. It needs TLS.auto.
                  type: boolean
            status:
              description: What the operator has last seen.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                etcdCluster:
                  description: The cluster in which it has made its user.
                  type: string
                username:
                  description: That user.
                  type: string
                observedGeneration:
                  description: The generation that this status is about.
                  type: integer
                  format: int64
                conditions:
                  description: Valid is about the spec, and Ready says that etcd and the Secret are as it declares.
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      type:
                        description: The condition's name.
                        type: string
                      status:
                        description: True, False or Unknown.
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
