# Certificates from cert-manager, which must be installed. Clients mount the Secret certified-cm-client.
# The first three objects make a CA. Leave them out if you have an issuer.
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
apiVersion: etcd.database.coreos.com/v1beta2
kind: EtcdCluster
metadata:
  name: certified
spec:
  size: 3
  version: "3.6.18"
  TLS:
    certManager:
      issuerRef: {name: certified}
