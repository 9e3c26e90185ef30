# Cases for `promtool test rules`: the alerts of the operator's chart.
rule_files: [rules.json]
evaluation_interval: 1m
tests:
  - name: no operator reports
    interval: 1m
    input_series:
      - {series: 'nacelle_control_planes{job="nacelle-operator"}', values: 1x9 stale}
    promql_expr_test:
      - expr: count by (alertname, name) (ALERTS{alertstate="firing"})
        eval_time: 13m
        exp_samples: []
      - expr: count by (alertname, name) (ALERTS{alertstate="firing"})
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="NacelleOperatorDown"}', value: 1}

  - name: the operator fails once, and later again and again
    interval: 1m
    input_series:
      - {series: 'nacelle_control_planes{job="nacelle-operator"}', values: 1x200}
      - {series: 'controller_runtime_reconcile_errors_total{job="nacelle-operator",controller="nacellecontrolplane"}', values: 0x9 1x89 2x16 3x16 4x16 5x16 6x16}
    promql_expr_test:
      - expr: count by (alertname, name) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples: []
      - expr: count by (alertname, name) (ALERTS{alertstate="firing"})
        eval_time: 170m
        exp_samples:
          - {labels: '{alertname="NacelleOperatorFailing"}', value: 1}

  - name: a deletion is blocked, and a server gives no report
    interval: 1m
    input_series:
      - {series: 'nacelle_control_planes{job="nacelle-operator"}', values: 1x70}
      - {series: 'nacelle_control_plane_condition{job="nacelle-operator",namespace="tenants",name="leaving",condition="Deleting",reason="CleanupFailed"}', values: 1x70}
      - {series: 'nacelle_control_plane_condition{job="nacelle-operator",namespace="tenants",name="mute",condition="APIReady",reason="APIReady"}', values: 1x70}
      - {series: 'nacelle_control_plane_condition{job="nacelle-operator",namespace="tenants",name="mute",condition="Healthy",reason="NoReport"}', values: 0x70}
      - {series: 'nacelle_control_plane_nodes{job="nacelle-operator",namespace="tenants",name="mute"}', values: 3x70}
      - {series: 'nacelle_control_plane_ready_nodes{job="nacelle-operator",namespace="tenants",name="mute"}', values: 2x70}
    promql_expr_test:
      - expr: count by (alertname, name) (ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="NacelleFleetDeletionBlocked",name="leaving"}', value: 1}
          - {labels: '{alertname="NacelleFleetUnhealthy",name="mute"}', value: 1}

  - name: conditions fire through a change of reason or of leader, but not for what is stopped or paused
    interval: 1m
    input_series:
      - {series: 'nacelle_control_planes{job="nacelle-operator"}', values: 1x60}
      - {series: 'nacelle_control_plane_condition{job="nacelle-operator",namespace="tenants",name="down",condition="Available",reason="PodNotReady",pod="a"}', values: 0x2 stale}
      - {series: 'nacelle_control_plane_condition{job="nacelle-operator",namespace="tenants",name="down",condition="Available",reason="Unreachable",pod="b"}', values: _x3 0x57}
      - {series: 'nacelle_control_plane_condition{job="nacelle-operator",namespace="tenants",name="down",condition="Healthy",reason="Unreachable"}', values: 0x60}
      - {series: 'nacelle_control_plane_condition{job="nacelle-operator",namespace="tenants",name="blip",condition="Available",reason="Unreachable"}', values: 0x3 stale}
      - {series: 'nacelle_control_plane_condition{job="nacelle-operator",namespace="tenants",name="stopped",condition="Available",reason="Stopped"}', values: 0x60}
      - {series: 'nacelle_control_plane_condition{job="nacelle-operator",namespace="tenants",name="paused",condition="Available",reason="Unreachable"}', values: 0x60}
      - {series: 'nacelle_control_plane_condition{job="nacelle-operator",namespace="tenants",name="paused",condition="Configured",reason="Moving"}', values: 0x60}
      - {series: 'nacelle_control_plane_condition{job="nacelle-operator",namespace="tenants",name="paused",condition="Paused",reason="Paused"}', values: 1x60}
      - {series: 'nacelle_control_plane_condition{job="nacelle-operator",namespace="tenants",name="sick",condition="APIReady",reason="APIReady"}', values: 1x60}
      - {series: 'nacelle_control_plane_condition{job="nacelle-operator",namespace="tenants",name="sick",condition="Healthy",reason="Unhealthy"}', values: 0x60}
      - {series: 'nacelle_control_plane_condition{job="nacelle-operator",namespace="tenants",name="sick",condition="Paused",reason="NotPaused"}', values: 0x60}
      - {series: 'nacelle_control_plane_condition{job="nacelle-operator",namespace="tenants",name="typo",condition="APIReady",reason="APIReady"}', values: 1x60}
      - {series: 'nacelle_control_plane_condition{job="nacelle-operator",namespace="tenants",name="typo",condition="Configured",reason="InvalidSpec"}', values: 0x60}
      - {series: 'nacelle_control_plane_condition{job="nacelle-operator",namespace="tenants",name="typo",condition="Healthy",reason="Healthy"}', values: 1x60}
      - {series: 'nacelle_control_plane_condition{job="nacelle-operator",namespace="tenants",name="typo",condition="Available",reason="Available"}', values: 1x60}
    promql_expr_test:
      - expr: count by (alertname, name) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (alertname, name) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="NacelleFleetUnavailable",name="down"}', value: 1}
      - expr: count by (alertname, name) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="NacelleFleetUnavailable",name="down"}', value: 1}
          - {labels: '{alertname="NacelleFleetUnhealthy",name="sick"}', value: 1}
          - {labels: '{alertname="NacelleFleetSpecNotApplied",name="typo"}', value: 1}

  - name: figures fire only while they are up to date
    interval: 1m
    input_series:
      - {series: 'nacelle_control_planes{job="nacelle-operator"}', values: 1x60}
      - {series: 'nacelle_control_plane_condition{job="nacelle-operator",namespace="tenants",name="full",condition="APIReady",reason="APIReady"}', values: 1x60}
      - {series: 'nacelle_control_plane_used_bytes{job="nacelle-operator",namespace="tenants",name="full",resource="memory"}', values: 81x60}
      - {series: 'nacelle_control_plane_limit_bytes{job="nacelle-operator",namespace="tenants",name="full",resource="memory"}', values: 100x60}
      - {series: 'nacelle_control_plane_used_bytes{job="nacelle-operator",namespace="tenants",name="full",resource="volume"}', values: 79x60}
      - {series: 'nacelle_control_plane_limit_bytes{job="nacelle-operator",namespace="tenants",name="full",resource="volume"}', values: 100x60}
      - {series: 'nacelle_control_plane_nodes{job="nacelle-operator",namespace="tenants",name="full"}', values: 3x60}
      - {series: 'nacelle_control_plane_ready_nodes{job="nacelle-operator",namespace="tenants",name="full"}', values: 2x20 3x40}
      - {series: 'nacelle_control_plane_condition{job="nacelle-operator",namespace="tenants",name="broken",condition="APIReady",reason="APIReady"}', values: 1x60}
      - {series: 'nacelle_control_plane_nodes{job="nacelle-operator",namespace="tenants",name="broken"}', values: 3x60}
      - {series: 'nacelle_control_plane_ready_nodes{job="nacelle-operator",namespace="tenants",name="broken"}', values: 2x60}
      - {series: 'nacelle_control_plane_condition{job="nacelle-operator",namespace="tenants",name="silent",condition="APIReady",reason="Unreachable"}', values: 0x60}
      - {series: 'nacelle_control_plane_nodes{job="nacelle-operator",namespace="tenants",name="silent"}', values: 3x60}
      - {series: 'nacelle_control_plane_ready_nodes{job="nacelle-operator",namespace="tenants",name="silent"}', values: 2x60}
    promql_expr_test:
      - expr: count by (alertname, name) (ALERTS{alertstate="firing"})
        eval_time: 14m
        exp_samples: []
      - expr: count by (alertname, name) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="NacelleFleetNearLimit",name="full"}', value: 1}
          - {labels: '{alertname="NacelleFleetNodesNotReady",name="broken"}', value: 1}
    alert_rule_test:
      - alertname: NacelleFleetNearLimit
        eval_time: 20m
        exp_alerts:
          - exp_labels: {namespace: tenants, name: full, resource: memory, severity: warning}
            exp_annotations:
              summary: The memory of tenants/full is over 80% full. At 100%, writes are refused. Delete objects, or raise the limit.

  - name: backups every 30 minutes, verified every hour
    interval: 1m
    input_series:
      - {series: 'nacelle_control_planes{job="nacelle-operator"}', values: 1x300}
      - {series: 'nacelle_control_plane_condition{job="nacelle-operator",namespace="tenants",name="good",condition="APIReady",reason="APIReady"}', values: 1x300}
      - {series: 'nacelle_control_plane_created_timestamp_seconds{job="nacelle-operator",namespace="tenants",name="good"}', values: 1x300}
      - {series: 'nacelle_control_plane_backup_taken_timestamp_seconds{job="nacelle-operator",namespace="tenants",name="good"}', values: 0+60x300}
      - {series: 'nacelle_control_plane_backup_verified_timestamp_seconds{job="nacelle-operator",namespace="tenants",name="good"}', values: 0+60x300}
      - {series: 'nacelle_control_plane_backup_interval_seconds{job="nacelle-operator",namespace="tenants",name="good"}', values: 1800x300}
      - {series: 'nacelle_control_plane_backup_verify_interval_seconds{job="nacelle-operator",namespace="tenants",name="good"}', values: 3600x300}
      - {series: 'nacelle_control_plane_backup_verification_overdue{job="nacelle-operator",namespace="tenants",name="good"}', values: 0x300}
      - {series: 'nacelle_control_plane_condition{job="nacelle-operator",namespace="tenants",name="never",condition="APIReady",reason="APIReady"}', values: 1x300}
      - {series: 'nacelle_control_plane_created_timestamp_seconds{job="nacelle-operator",namespace="tenants",name="never"}', values: 1x300}
      - {series: 'nacelle_control_plane_backup_taken_timestamp_seconds{job="nacelle-operator",namespace="tenants",name="never"}', values: 0+60x300}
      - {series: 'nacelle_control_plane_backup_verified_timestamp_seconds{job="nacelle-operator",namespace="tenants",name="never"}', values: 0x300}
      - {series: 'nacelle_control_plane_backup_interval_seconds{job="nacelle-operator",namespace="tenants",name="never"}', values: 1800x300}
      - {series: 'nacelle_control_plane_backup_verify_interval_seconds{job="nacelle-operator",namespace="tenants",name="never"}', values: 3600x300}
      - {series: 'nacelle_control_plane_backup_verification_overdue{job="nacelle-operator",namespace="tenants",name="never"}', values: 0x120 1x179}
      - {series: 'nacelle_control_plane_condition{job="nacelle-operator",namespace="tenants",name="lapsed",condition="APIReady",reason="APIReady"}', values: 1x300}
      - {series: 'nacelle_control_plane_created_timestamp_seconds{job="nacelle-operator",namespace="tenants",name="lapsed"}', values: 1x300}
      - {series: 'nacelle_control_plane_backup_taken_timestamp_seconds{job="nacelle-operator",namespace="tenants",name="lapsed"}', values: 0+60x300}
      - {series: 'nacelle_control_plane_backup_verified_timestamp_seconds{job="nacelle-operator",namespace="tenants",name="lapsed"}', values: 3600x300}
      - {series: 'nacelle_control_plane_backup_interval_seconds{job="nacelle-operator",namespace="tenants",name="lapsed"}', values: 1800x300}
      - {series: 'nacelle_control_plane_backup_verify_interval_seconds{job="nacelle-operator",namespace="tenants",name="lapsed"}', values: 3600x300}
      - {series: 'nacelle_control_plane_backup_verification_overdue{job="nacelle-operator",namespace="tenants",name="lapsed"}', values: 0x180 1x119}
      - {series: 'nacelle_control_plane_condition{job="nacelle-operator",namespace="tenants",name="stale",condition="APIReady",reason="APIReady"}', values: 1x300}
      - {series: 'nacelle_control_plane_created_timestamp_seconds{job="nacelle-operator",namespace="tenants",name="stale"}', values: 1x300}
      - {series: 'nacelle_control_plane_backup_taken_timestamp_seconds{job="nacelle-operator",namespace="tenants",name="stale"}', values: 60x300}
      - {series: 'nacelle_control_plane_backup_verified_timestamp_seconds{job="nacelle-operator",namespace="tenants",name="stale"}', values: 0x300}
      - {series: 'nacelle_control_plane_backup_interval_seconds{job="nacelle-operator",namespace="tenants",name="stale"}', values: 1800x300}
      - {series: 'nacelle_control_plane_condition{job="nacelle-operator",namespace="tenants",name="off",condition="APIReady",reason="APIReady"}', values: 1x300}
      - {series: 'nacelle_control_plane_created_timestamp_seconds{job="nacelle-operator",namespace="tenants",name="off"}', values: 1x300}
      - {series: 'nacelle_control_plane_backup_taken_timestamp_seconds{job="nacelle-operator",namespace="tenants",name="off"}', values: 0x300}
      - {series: 'nacelle_control_plane_backup_verified_timestamp_seconds{job="nacelle-operator",namespace="tenants",name="off"}', values: 0x300}
      - {series: 'nacelle_control_plane_condition{job="nacelle-operator",namespace="tenants",name="new",condition="APIReady",reason="APIReady"}', values: 1x300}
      - {series: 'nacelle_control_plane_created_timestamp_seconds{job="nacelle-operator",namespace="tenants",name="new"}', values: 14400x300}
      - {series: 'nacelle_control_plane_backup_taken_timestamp_seconds{job="nacelle-operator",namespace="tenants",name="new"}', values: 0x300}
      - {series: 'nacelle_control_plane_backup_verified_timestamp_seconds{job="nacelle-operator",namespace="tenants",name="new"}', values: 0x300}
      - {series: 'nacelle_control_plane_backup_interval_seconds{job="nacelle-operator",namespace="tenants",name="new"}', values: 1800x300}
      - {series: 'nacelle_control_plane_backup_verify_interval_seconds{job="nacelle-operator",namespace="tenants",name="new"}', values: 3600x300}
      - {series: 'nacelle_control_plane_backup_verification_overdue{job="nacelle-operator",namespace="tenants",name="new"}', values: 0x300}
      # An old tenant turns backups and their verification on after three hours, and takes a backup two minutes later.
      - {series: 'nacelle_control_plane_condition{job="nacelle-operator",namespace="tenants",name="late",condition="APIReady",reason="APIReady"}', values: 1x300}
      - {series: 'nacelle_control_plane_created_timestamp_seconds{job="nacelle-operator",namespace="tenants",name="late"}', values: 1x300}
      - {series: 'nacelle_control_plane_backup_taken_timestamp_seconds{job="nacelle-operator",namespace="tenants",name="late"}', values: 0x181 10920+60x118}
      - {series: 'nacelle_control_plane_backup_verified_timestamp_seconds{job="nacelle-operator",namespace="tenants",name="late"}', values: 0x300}
      - {series: 'nacelle_control_plane_backup_interval_seconds{job="nacelle-operator",namespace="tenants",name="late"}', values: _x180 1800x120}
      - {series: 'nacelle_control_plane_backup_verify_interval_seconds{job="nacelle-operator",namespace="tenants",name="late"}', values: _x180 3600x120}
      - {series: 'nacelle_control_plane_backup_verification_overdue{job="nacelle-operator",namespace="tenants",name="late"}', values: _x180 0x120}
    promql_expr_test:
      - expr: count by (alertname, name) (ALERTS{alertstate="firing"})
        eval_time: 115m
        exp_samples: []
      - expr: count by (alertname, name) (ALERTS{alertstate="firing"})
        eval_time: 190m
        exp_samples:
          - {labels: '{alertname="NacelleFleetBackupsStale",name="stale"}', value: 1}
          - {labels: '{alertname="NacelleFleetBackupsNotVerified",name="never"}', value: 1}
      - expr: count by (alertname, name) (ALERTS{alertstate="firing"})
        eval_time: 250m
        exp_samples:
          - {labels: '{alertname="NacelleFleetBackupsStale",name="stale"}', value: 1}
          - {labels: '{alertname="NacelleFleetBackupsNotVerified",name="never"}', value: 1}
          - {labels: '{alertname="NacelleFleetBackupsNotVerified",name="lapsed"}', value: 1}

  - name: a rollout halts
    interval: 1m
    input_series:
      - {series: 'nacelle_control_planes{job="nacelle-operator"}', values: 1x20}
      - {series: 'nacelle_rollout_phase{job="nacelle-operator",namespace="tenants",name="spring",phase="Progressing"}', values: 1x9 stale}
      - {series: 'nacelle_rollout_phase{job="nacelle-operator",namespace="tenants",name="spring",phase="Halted"}', values: _x10 1x10}
    promql_expr_test:
      - expr: count by (alertname, name) (ALERTS{alertstate="firing"})
        eval_time: 9m
        exp_samples: []
      - expr: count by (alertname, name) (ALERTS{alertstate="firing"})
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="NacelleRolloutHalted",name="spring"}', value: 1}
