# Prometheus rules, which the chart wraps in a PrometheusRule. Each alert has a runbook in docs/alerts.md.
groups:
  - name: etcd-operator
    rules:
      - alert: EtcdQuorumLost
        # The members' own word counts too, for when the operator is down.
        expr: |
          max by (namespace, kind, cluster) (etcd_operator_cluster_condition{type="Available", reason!~"Creating|Hibernated|InternalError|Promoting|Waiting"}) == 0
          or max by (namespace, kind, cluster) (etcd_server_has_leader{job="etcd-members"}) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "etcd cluster {{ $labels.namespace }}/{{ $labels.cluster }} has no quorum, and takes no writes"
          runbook: docs/alerts.md#etcdquorumlost

      - alert: EtcdQuorumAtRisk
        # A dead member that was removed is no longer down, but the cluster is short of it until a replacement votes.
        expr: |
          sum by (namespace, kind, cluster) (etcd_operator_cluster_members{role=~"leader|follower|defragmenting"})
            == floor(sum by (namespace, kind, cluster) (etcd_operator_cluster_members{role!~"learner|joining"}) / 2) + 1
          and on (namespace, kind, cluster)
            (etcd_operator_cluster_members{role="down"} > 0 or etcd_operator_cluster_condition{reason="ScalingUp"} == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "etcd cluster {{ $labels.namespace }}/{{ $labels.cluster }} loses its quorum if one more member fails"
          runbook: docs/alerts.md#etcdquorumatrisk

      - alert: EtcdNeedsAttention
        # The second list has alerts of its own.
        expr: |
          max by (namespace, kind, cluster, state) (etcd_operator_cluster_state{
            state!~"Settled|Standby|Creating|Reconciling|Paused|Hibernated",
            state!~"QuorumLost|DataLost|InvalidSpec|UnsafeVersionChange|NearQuota|NoSpace|RenewalDue|InternalError|Behind|NotFollowing"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "etcd cluster {{ $labels.namespace }}/{{ $labels.cluster }} has the state {{ $labels.state }}"
          runbook: docs/alerts.md#etcdneedsattention
      - alert: EtcdSpecInvalid
        expr: max by (namespace, kind, cluster) (etcd_operator_cluster_condition{type="Valid", reason!="InternalError"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The spec of etcd cluster {{ $labels.namespace }}/{{ $labels.cluster }} is refused, so edits have no effect"
          runbook: docs/alerts.md#etcdspecinvalid

      - alert: EtcdBackupStale
        expr: time() - max by (namespace, backup) (etcd_operator_backup_due_timestamp_seconds > 0) > 30 * 60
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A snapshot of backup {{ $labels.namespace }}/{{ $labels.backup }} is over 30 minutes late"
          runbook: docs/alerts.md#etcdbackupstale

      - alert: EtcdBackupDamaged
        # A new snapshot repairs the latest state at once, but earlier points may be gone, so it fires for an hour.
        expr: max by (namespace, backup) (max_over_time(etcd_operator_backup_damaged[1h])) == 1
        labels: {severity: critical}
        annotations:
          summary: "What backup {{ $labels.namespace }}/{{ $labels.backup }} had stored was found missing or damaged"
          runbook: docs/alerts.md#etcdbackupdamaged

      - alert: EtcdChangeLogLagging
        expr: max by (namespace, backup) (etcd_operator_backup_change_log_lag_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Continuous backup {{ $labels.namespace }}/{{ $labels.backup }} is {{ $value | humanizeDuration }} behind"
          runbook: docs/alerts.md#etcdchangeloglagging

      - alert: EtcdStandbyLagging
        # By the condition, since the lag is not known of a standby that has never caught up.
        expr: |
          max by (namespace, cluster) (etcd_operator_cluster_condition{type="Following", reason!~"Ambiguous|Hibernated|Paused|Promoting"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Standby {{ $labels.namespace }}/{{ $labels.cluster }} does not keep up with its source"
          runbook: docs/alerts.md#etcdstandbylagging

      - alert: EtcdCertificateExpiring
        expr: min by (namespace, cluster, secret) (etcd_operator_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A certificate in Secret {{ $labels.namespace }}/{{ $labels.secret }} has less than a week left"
          runbook: docs/alerts.md#etcdcertificateexpiring

      - alert: EtcdQuotaNear
        expr: |
          max by (namespace, kind, cluster) (etcd_operator_member_db_size_bytes / (etcd_operator_member_db_quota_bytes > 0)) > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "etcd cluster {{ $labels.namespace }}/{{ $labels.cluster }} uses {{ $value | humanizePercentage }} of its quota"
          runbook: docs/alerts.md#etcdquotanear

      - alert: EtcdAlarmRaised
        expr: max by (namespace, kind, cluster, alarm) (etcd_operator_cluster_alarm) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "etcd cluster {{ $labels.namespace }}/{{ $labels.cluster }} has the alarm {{ $labels.alarm }}, and refuses writes"
          runbook: docs/alerts.md#etcdalarmraised

      - alert: EtcdOperatorInternalError
        expr: sum by (resource) (increase(etcd_operator_internal_errors_total[5m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A fault in the etcd operator keeps it from managing one of the {{ $labels.resource }}"
          runbook: docs/alerts.md#etcdoperatorinternalerror

      - alert: EtcdOperatorAbsent
        # Only the replica that leads has this metric.
        expr: absent(etcd_operator_controller_clusters)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No etcd operator leads, so nothing is healed or backed up
          runbook: docs/alerts.md#etcdoperatorabsent

  # From the members' own metrics.
  - name: etcd
    rules:
      - alert: EtcdSlowFsync
        expr: |
          histogram_quantile(0.99, sum by (namespace, kind, cluster, pod, le) (rate(etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd-members"}[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Member {{ $labels.namespace }}/{{ $labels.pod }} is slow to sync its log"
          runbook: docs/alerts.md#etcdslowfsync

      - alert: EtcdSlowCommit
        expr: |
          histogram_quantile(0.99, sum by (namespace, kind, cluster, pod, le) (rate(etcd_disk_backend_commit_duration_seconds_bucket{job="etcd-members"}[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Member {{ $labels.namespace }}/{{ $labels.pod }} is slow to commit to its database"
          runbook: docs/alerts.md#etcdslowcommit

      - alert: EtcdSlowPeers
        expr: |
          histogram_quantile(0.99, sum by (namespace, kind, cluster, pod, le) (rate(etcd_network_peer_round_trip_time_seconds_bucket{job="etcd-members"}[5m]))) > 0.15
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Member {{ $labels.namespace }}/{{ $labels.pod }} is slow to reach its peers"
          runbook: docs/alerts.md#etcdslowpeers

      - alert: EtcdLeaderChanges
        # A rollout of five members changes the leader a few times at most.
        expr: |
          max by (namespace, kind, cluster) (increase(etcd_server_leader_changes_seen_total{job="etcd-members"}[20m])) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "etcd cluster {{ $labels.namespace }}/{{ $labels.cluster }} keeps electing new leaders"
          runbook: docs/alerts.md#etcdleaderchanges

      - alert: EtcdFailedProposals
        expr: |
          sum by (namespace, kind, cluster) (rate(etcd_server_proposals_failed_total{job="etcd-members"}[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "etcd cluster {{ $labels.namespace }}/{{ $labels.cluster }} keeps failing writes"
          runbook: docs/alerts.md#etcdfailedproposals

      - alert: EtcdQuotaFillingUp
        # Below half the quota, growth is mostly history that has yet to be compacted.
        expr: |
          min by (namespace, kind, cluster) (
            (etcd_server_quota_backend_bytes{job="etcd-members"} - etcd_mvcc_db_total_size_in_use_in_bytes{job="etcd-members"})
            / clamp_min(deriv(etcd_mvcc_db_total_size_in_use_in_bytes{job="etcd-members"}[1h]), 1)
            and etcd_mvcc_db_total_size_in_use_in_bytes{job="etcd-members"} > 0.6 * etcd_server_quota_backend_bytes{job="etcd-members"}) < 4 * 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "etcd cluster {{ $labels.namespace }}/{{ $labels.cluster }} reaches its quota within four hours"
          runbook: docs/alerts.md#etcdquotafillingup
