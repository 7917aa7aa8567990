# Health checks for Flux 2.5 or later. Add this field to each Kustomization that has `wait: true` and holds our kinds.
spec:
  healthCheckExprs:
    - apiVersion: etcd.database.coreos.com/v1beta2
      kind: EtcdCluster
      inProgress: &unseen status.observedGeneration != metadata.generation
      failed: &refused >-
        status.conditions.exists(c, c.type == 'Valid' && c.status == 'False') ||
        (has(status.phase) && status.phase == 'Failed')
      current: >-
        status.state == 'Hibernated' || (status.state in ['Settled', 'Paused'] &&
        status.conditions.exists(c, c.type == 'Available' && c.status == 'True')) ||
        (status.state == 'Standby' && status.conditions.exists(c, c.type == 'Following' && c.status == 'True'))
    - apiVersion: etcd.database.coreos.com/v1beta2
      kind: EtcdBackup
      inProgress: *unseen
      failed: *refused
      current: >-
        !status.conditions.exists(c, c.type in ['Restorable', 'Verified'] && c.status == 'False') &&
        (status.phase == 'Suspended' ||
        (status.succeeded && !status.conditions.exists(c, c.type == 'Streaming' && c.status == 'False')))
    - apiVersion: etcd.database.coreos.com/v1beta2
      kind: EtcdRestore
      inProgress: *unseen
      failed: *refused
      current: >-
        status.phase in ['Succeeded', 'AlreadyDone']
    - apiVersion: etcd.database.coreos.com/v1beta2
      kind: EtcdUser
      inProgress: *unseen
      failed: *refused
      current: >-
        status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
    - apiVersion: etcd.database.coreos.com/v1beta2
      kind: ExternalEtcd
      inProgress: *unseen
      failed: *refused
      current: >-
        status.conditions.exists(c, c.type == 'Available' && c.status == 'True') &&
        status.conditions.exists(c, c.type == 'Degraded' && c.status == 'False')
