apiVersion: v2
name: etcd-operator
description: Runs, heals, upgrades and backs up etcd clusters.
type: application
version: 0.10.0
appVersion: 0.10.0
kubeVersion: ">=1.25.0-0"
keywords: [etcd, operator, database]
