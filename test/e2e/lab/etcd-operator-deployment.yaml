apiVersion: apps/v1
kind: Deployment
metadata:
    labels:
      name: etcdoperator
    name: etcd-operator
spec:
    replicas: 1
    selector:
      matchLabels:
        name: etcd-operator
    template:
      metadata:
        labels:
          name: etcd-operator
      spec:
        containers:
        - command:
          - etcd-operator
          - --create-crd=false
          env:
          - name: MY_POD_NAMESPACE
            valueFrom:
              fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
          - name: MY_POD_NAME
            valueFrom:
              fieldRef:
                apiVersion: v1
                fieldPath: metadata.name
          image: etcd-operator:dev
          imagePullPolicy: IfNotPresent
          name: etcd-operator
        serviceAccountName: etcd-operator-sa
