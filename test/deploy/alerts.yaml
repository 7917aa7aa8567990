# For `promtool test rules`. Each alert fires for a subject that is in trouble, and not for the healthy one beside it.
rule_files: [../../deploy/monitoring/alerts.yaml]
evaluation_interval: 30s
tests:
  - interval: 1m
    input_series:
      - {series: 'etcd_operator_cluster_condition{namespace="ns", cluster="lost", type="Available", reason="QuorumLost"}', values: 0x2 stale}
      - {series: 'etcd_operator_cluster_condition{namespace="ns", cluster="lost", type="Available", reason="DataLost"}', values: _x3 0x5}
      - {series: 'etcd_operator_cluster_condition{namespace="ns", cluster="well", type="Available", reason="QuorumServing"}', values: 1x9}
      - {series: 'etcd_operator_cluster_condition{namespace="ns", cluster="new", type="Available", reason="Creating"}', values: 0x9}
      - {series: 'etcd_operator_cluster_condition{namespace="ns", cluster="asleep", type="Available", reason="Hibernated"}', values: 0x9}
      - {series: 'etcd_operator_cluster_condition{namespace="ns", kind="ExternalEtcd", cluster="lost", type="Available"}', values: 1x9}
      - {series: 'etcd_server_has_leader{job="etcd-members", namespace="ns", cluster="well", pod="a"}', values: 1x9}
      - {series: 'etcd_server_has_leader{job="etcd-members", namespace="ns", cluster="well", pod="b"}', values: 0x9}
      - {series: 'etcd_server_has_leader{job="etcd-members", namespace="ns", cluster="orphan", pod="a"}', values: 0x9}
    alert_rule_test:
      - {alertname: EtcdQuorumLost, eval_time: 0m}
      - alertname: EtcdQuorumLost
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ns, cluster: lost}
            exp_annotations:
              summary: etcd cluster ns/lost has no quorum, and takes no writes
              runbook: docs/alerts.md#etcdquorumlost
          - exp_labels: {severity: critical, namespace: ns, cluster: orphan}
            exp_annotations:
              summary: etcd cluster ns/orphan has no quorum, and takes no writes
              runbook: docs/alerts.md#etcdquorumlost

  - interval: 1m
    input_series:
      - {series: 'etcd_operator_cluster_members{namespace="ns", cluster="two-of-three", role="follower"}', values: 2x9}
      - {series: 'etcd_operator_cluster_members{namespace="ns", cluster="two-of-three", role="down"}', values: 1x9}
      - {series: 'etcd_operator_cluster_members{namespace="ns", cluster="four-of-five", role="follower"}', values: 4x9}
      - {series: 'etcd_operator_cluster_members{namespace="ns", cluster="four-of-five", role="down"}', values: 1x9}
      - {series: 'etcd_operator_cluster_members{namespace="ns", cluster="single", role="leader"}', values: 1x9}
      - {series: 'etcd_operator_cluster_members{namespace="ns", cluster="single", role="down"}', values: 0x9}
      - {series: 'etcd_operator_cluster_members{namespace="ns", cluster="short", role="follower"}', values: 2x9}
      - {series: 'etcd_operator_cluster_members{namespace="ns", cluster="short", role="joining"}', values: 1x9}
      - {series: 'etcd_operator_cluster_condition{namespace="ns", cluster="short", type="Scaling", reason="ScalingUp"}', values: 1x9}
    alert_rule_test:
      - {alertname: EtcdQuorumAtRisk, eval_time: 4m}
      - alertname: EtcdQuorumAtRisk
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ns, cluster: two-of-three}
            exp_annotations:
              summary: etcd cluster ns/two-of-three loses its quorum if one more member fails
              runbook: docs/alerts.md#etcdquorumatrisk
          - exp_labels: {severity: warning, namespace: ns, cluster: short}
            exp_annotations:
              summary: etcd cluster ns/short loses its quorum if one more member fails
              runbook: docs/alerts.md#etcdquorumatrisk

  - interval: 1m
    input_series:
      - {series: 'etcd_operator_cluster_condition{namespace="ns", cluster="bad", type="Valid"}', values: 0x40}
      - {series: 'etcd_operator_cluster_condition{namespace="ns", cluster="good", type="Valid"}', values: 1x40}
      - {series: 'etcd_operator_cluster_condition{namespace="ns", cluster="unchecked", type="Valid", reason="InternalError"}', values: 0x40}
      - {series: 'etcd_operator_cluster_condition{namespace="ns", cluster="unchecked", type="Available", reason="InternalError"}', values: 0x40}
      - {series: 'etcd_operator_internal_errors_total{resource="etcdclusters"}', values: 1+1x40}
      - {series: 'etcd_operator_internal_errors_total{resource="etcdbackups"}', values: 3x40}
      - {series: 'etcd_operator_backup_due_timestamp_seconds{namespace="ns", backup="bad"}', values: 60x40}
      - {series: 'etcd_operator_backup_due_timestamp_seconds{namespace="ns", backup="slow"}', values: 60x20 3660x20}
      - {series: 'etcd_operator_backup_due_timestamp_seconds{namespace="ns", backup="finished"}', values: 0x40}
      - {series: 'etcd_operator_backup_damaged{namespace="ns", backup="bad"}', values: 0x9 1 0x30}
      - {series: 'etcd_operator_backup_damaged{namespace="ns", backup="good"}', values: 0x40}
      - {series: 'etcd_operator_backup_change_log_lag_seconds{namespace="ns", backup="bad"}', values: 120x40}
      - {series: 'etcd_operator_backup_change_log_lag_seconds{namespace="ns", backup="good"}', values: 1x40}
      - {series: 'etcd_operator_cluster_condition{namespace="ns", cluster="bad", type="Following", reason="Behind"}', values: 0x40}
      - {series: 'etcd_operator_cluster_condition{namespace="ns", cluster="good", type="Following", reason="Current"}', values: 1x40}
      - {series: 'etcd_operator_certificate_expiry_timestamp_seconds{namespace="ns", cluster="c", secret="bad"}', values: 500000x40}
      - {series: 'etcd_operator_certificate_expiry_timestamp_seconds{namespace="ns", cluster="c", secret="good"}', values: 2592000x40}
      - {series: 'etcd_operator_member_db_size_bytes{namespace="ns", cluster="bad", member="a"}', values: 90x40}
      - {series: 'etcd_operator_member_db_quota_bytes{namespace="ns", cluster="bad", member="a"}', values: 100x40}
      - {series: 'etcd_operator_member_db_size_bytes{namespace="ns", cluster="good", member="a"}', values: 70x40}
      - {series: 'etcd_operator_member_db_quota_bytes{namespace="ns", cluster="good", member="a"}', values: 100x40}
      - {series: 'etcd_operator_member_db_size_bytes{namespace="ns", cluster="quota-unknown", member="a"}', values: 70x40}
      - {series: 'etcd_operator_member_db_quota_bytes{namespace="ns", cluster="quota-unknown", member="a"}', values: 0x40}
      - {series: 'etcd_operator_cluster_alarm{namespace="ns", cluster="c", alarm="NOSPACE"}', values: 1x40}
      - {series: 'etcd_operator_cluster_alarm{namespace="ns", cluster="c", alarm="CORRUPT"}', values: 0x40}
      - {series: etcd_operator_controller_clusters, values: 2x20 stale}
    alert_rule_test:
      - alertname: EtcdSpecInvalid
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ns, cluster: bad}
            exp_annotations:
              summary: The spec of etcd cluster ns/bad is refused, so edits have no effect
              runbook: docs/alerts.md#etcdspecinvalid
      - {alertname: EtcdBackupStale, eval_time: 20m}
      - alertname: EtcdBackupStale
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ns, backup: bad}
            exp_annotations:
              summary: A snapshot of backup ns/bad is over 30 minutes late
              runbook: docs/alerts.md#etcdbackupstale
      - alertname: EtcdBackupDamaged
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ns, backup: bad}
            exp_annotations:
              summary: What backup ns/bad had stored was found missing or damaged
              runbook: docs/alerts.md#etcdbackupdamaged
      - alertname: EtcdChangeLogLagging
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ns, backup: bad}
            exp_annotations:
              summary: Continuous backup ns/bad is 2m 0s behind
              runbook: docs/alerts.md#etcdchangeloglagging
      - alertname: EtcdStandbyLagging
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ns, cluster: bad}
            exp_annotations:
              summary: Standby ns/bad does not keep up with its source
              runbook: docs/alerts.md#etcdstandbylagging
      - alertname: EtcdCertificateExpiring
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ns, cluster: c, secret: bad}
            exp_annotations:
              summary: A certificate in Secret ns/bad has less than a week left
              runbook: docs/alerts.md#etcdcertificateexpiring
      - alertname: EtcdQuotaNear
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ns, cluster: bad}
            exp_annotations:
              summary: etcd cluster ns/bad uses 90% of its quota
              runbook: docs/alerts.md#etcdquotanear
      - alertname: EtcdAlarmRaised
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ns, cluster: c, alarm: NOSPACE}
            exp_annotations:
              summary: etcd cluster ns/c has the alarm NOSPACE, and refuses writes
              runbook: docs/alerts.md#etcdalarmraised
      - {alertname: EtcdQuorumLost, eval_time: 35m}
      - alertname: EtcdOperatorInternalError
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, resource: etcdclusters}
            exp_annotations:
              summary: A fault in the etcd operator keeps it from managing one of the etcdclusters
              runbook: docs/alerts.md#etcdoperatorinternalerror
      - {alertname: EtcdOperatorAbsent, eval_time: 20m}
      - alertname: EtcdOperatorAbsent
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No etcd operator leads, so nothing is healed or backed up
              runbook: docs/alerts.md#etcdoperatorabsent

  - interval: 1m
    input_series:
      - {series: 'etcd_operator_cluster_state{namespace="ns", cluster="asking", state="AwaitingConsent"}', values: 1x9}
      - {series: 'etcd_operator_cluster_state{namespace="ns", cluster="new", state="Creating"}', values: 1x9}
      - {series: 'etcd_operator_cluster_state{namespace="ns", cluster="lost", state="QuorumLost"}', values: 1x9}
    alert_rule_test:
      - {alertname: EtcdNeedsAttention, eval_time: 4m}
      - alertname: EtcdNeedsAttention
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ns, cluster: asking, state: AwaitingConsent}
            exp_annotations:
              summary: etcd cluster ns/asking has the state AwaitingConsent
              runbook: docs/alerts.md#etcdneedsattention

  - interval: 1m
    input_series:
      - {series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd-members", namespace="ns", cluster="slow", pod="slow-a", le="0.01"}', values: 0x30}
      - {series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd-members", namespace="ns", cluster="slow", pod="slow-a", le="1"}', values: 0+100x30}
      - {series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd-members", namespace="ns", cluster="slow", pod="slow-a", le="+Inf"}', values: 0+100x30}
      - {series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd-members", namespace="ns", cluster="well", pod="well-a", le="0.01"}', values: 0+100x30}
      - {series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd-members", namespace="ns", cluster="well", pod="well-a", le="1"}', values: 0+100x30}
      - {series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd-members", namespace="ns", cluster="well", pod="well-a", le="+Inf"}', values: 0+100x30}
    alert_rule_test:
      - {alertname: EtcdSlowFsync, eval_time: 9m}
      - alertname: EtcdSlowFsync
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ns, cluster: slow, pod: slow-a}
            exp_annotations:
              summary: Member ns/slow-a is slow to sync its log
              runbook: docs/alerts.md#etcdslowfsync

  - interval: 1m
    input_series:
      - {series: 'etcd_disk_backend_commit_duration_seconds_bucket{job="etcd-members", namespace="ns", cluster="slow", pod="slow-a", le="0.01"}', values: 0x30}
      - {series: 'etcd_disk_backend_commit_duration_seconds_bucket{job="etcd-members", namespace="ns", cluster="slow", pod="slow-a", le="1"}', values: 0+100x30}
      - {series: 'etcd_disk_backend_commit_duration_seconds_bucket{job="etcd-members", namespace="ns", cluster="slow", pod="slow-a", le="+Inf"}', values: 0+100x30}
      - {series: 'etcd_disk_backend_commit_duration_seconds_bucket{job="etcd-members", namespace="ns", cluster="well", pod="well-a", le="0.01"}', values: 0+100x30}
      - {series: 'etcd_disk_backend_commit_duration_seconds_bucket{job="etcd-members", namespace="ns", cluster="well", pod="well-a", le="1"}', values: 0+100x30}
      - {series: 'etcd_disk_backend_commit_duration_seconds_bucket{job="etcd-members", namespace="ns", cluster="well", pod="well-a", le="+Inf"}', values: 0+100x30}
    alert_rule_test:
      - {alertname: EtcdSlowCommit, eval_time: 9m}
      - alertname: EtcdSlowCommit
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ns, cluster: slow, pod: slow-a}
            exp_annotations:
              summary: Member ns/slow-a is slow to commit to its database
              runbook: docs/alerts.md#etcdslowcommit

  - interval: 1m
    input_series:
      - {series: 'etcd_network_peer_round_trip_time_seconds_bucket{job="etcd-members", namespace="ns", cluster="slow", pod="slow-a", le="0.01"}', values: 0x30}
      - {series: 'etcd_network_peer_round_trip_time_seconds_bucket{job="etcd-members", namespace="ns", cluster="slow", pod="slow-a", le="1"}', values: 0+100x30}
      - {series: 'etcd_network_peer_round_trip_time_seconds_bucket{job="etcd-members", namespace="ns", cluster="slow", pod="slow-a", le="+Inf"}', values: 0+100x30}
      - {series: 'etcd_network_peer_round_trip_time_seconds_bucket{job="etcd-members", namespace="ns", cluster="well", pod="well-a", le="0.01"}', values: 0+100x30}
      - {series: 'etcd_network_peer_round_trip_time_seconds_bucket{job="etcd-members", namespace="ns", cluster="well", pod="well-a", le="1"}', values: 0+100x30}
      - {series: 'etcd_network_peer_round_trip_time_seconds_bucket{job="etcd-members", namespace="ns", cluster="well", pod="well-a", le="+Inf"}', values: 0+100x30}
    alert_rule_test:
      - {alertname: EtcdSlowPeers, eval_time: 9m}
      - alertname: EtcdSlowPeers
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ns, cluster: slow, pod: slow-a}
            exp_annotations:
              summary: Member ns/slow-a is slow to reach its peers
              runbook: docs/alerts.md#etcdslowpeers

  - interval: 1m
    input_series:
      - {series: 'etcd_server_leader_changes_seen_total{job="etcd-members", namespace="ns", cluster="flapping", pod="flapping-a"}', values: 0+1x30}
      - {series: 'etcd_server_leader_changes_seen_total{job="etcd-members", namespace="ns", cluster="rolled", pod="rolled-a"}', values: 1+1x3 4x26}
    alert_rule_test:
      - {alertname: EtcdLeaderChanges, eval_time: 9m}
      - alertname: EtcdLeaderChanges
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ns, cluster: flapping}
            exp_annotations:
              summary: etcd cluster ns/flapping keeps electing new leaders
              runbook: docs/alerts.md#etcdleaderchanges

  - interval: 1m
    input_series:
      - {series: 'etcd_server_proposals_failed_total{job="etcd-members", namespace="ns", cluster="failing", pod="failing-a"}', values: 0+60x30}
      - {series: 'etcd_server_proposals_failed_total{job="etcd-members", namespace="ns", cluster="elected", pod="elected-a"}', values: 0x10 50x19}
    alert_rule_test:
      - {alertname: EtcdFailedProposals, eval_time: 9m}
      - alertname: EtcdFailedProposals
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ns, cluster: failing}
            exp_annotations:
              summary: etcd cluster ns/failing keeps failing writes
              runbook: docs/alerts.md#etcdfailedproposals

  - interval: 1m
    input_series:
      - {series: 'etcd_mvcc_db_total_size_in_use_in_bytes{job="etcd-members", namespace="ns", cluster="growing", pod="growing-a"}', values: 700000+5000x30}
      - {series: 'etcd_server_quota_backend_bytes{job="etcd-members", namespace="ns", cluster="growing", pod="growing-a"}', values: 1000000x30}
      - {series: 'etcd_mvcc_db_total_size_in_use_in_bytes{job="etcd-members", namespace="ns", cluster="steady", pod="steady-a"}', values: 700000x30}
      - {series: 'etcd_server_quota_backend_bytes{job="etcd-members", namespace="ns", cluster="steady", pod="steady-a"}', values: 1000000x30}
      - {series: 'etcd_mvcc_db_total_size_in_use_in_bytes{job="etcd-members", namespace="ns", cluster="roomy", pod="roomy-a"}', values: 100000+5000x30}
      - {series: 'etcd_server_quota_backend_bytes{job="etcd-members", namespace="ns", cluster="roomy", pod="roomy-a"}', values: 1000000x30}
    alert_rule_test:
      - {alertname: EtcdQuotaFillingUp, eval_time: 9m}
      - alertname: EtcdQuotaFillingUp
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ns, cluster: growing}
            exp_annotations:
              summary: etcd cluster ns/growing reaches its quota within four hours
              runbook: docs/alerts.md#etcdquotafillingup
