# Certificates issued by cert-manager, which must be installed. The names are for the namespace "default".
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: certified-self-signed
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: certified-ca
spec:
  isCA: true
  commonName: certified-ca
  duration: 87600h
  secretName: certified-ca
  issuerRef: {name: certified-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: certified
spec:
  ca: {secretName: certified-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: certified-peer
spec:
  secretName: certified-peer
  issuerRef: {name: certified}
  usages: [digital signature, key encipherment, server auth, client auth]
  dnsNames:
    - "*.certified.default.svc"
    - "*.certified.default.svc.cluster.local"
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: certified-server
spec:
  secretName: certified-server
  issuerRef: {name: certified}
  # etcd's JSON gateway dials etcd with this certificate, so it needs both usages.
  usages: [digital signature, key encipherment, server auth, client auth]
  dnsNames:
    - "*.certified.default.svc"
    - certified-client.default.svc
    - localhost
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: certified-operator
spec:
  secretName: certified-operator
  issuerRef: {name: certified}
  usages: [digital signature, key encipherment, client auth]
  commonName: etcd-operator
---
apiVersion: etcd.database.coreos.com/v1beta2
kind: EtcdCluster
metadata:
  name: certified
spec:
  size: 3
  version: "3.6.18"
  TLS:
    static:
      member:
        peerSecret: certified-peer
        serverSecret: certified-server
      operatorSecret: certified-operator
