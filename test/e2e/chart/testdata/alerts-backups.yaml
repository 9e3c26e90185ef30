# Cases for `promtool test rules`: tenants/acme, with a backup every hour.
rule_files: [rules.json]
evaluation_interval: 1m
tests:
  - name: nothing fires for a late first backup, a short outage of S3, or a replica that lags
    interval: 1m
    input_series:
      - {series: 'nacelle_snapshot_last_timestamp_seconds{job="nacelle/tenants/acme",pod="acme-0",place="s3"}', values: 0x149 9000x90}
      - {series: 'nacelle_snapshot_last_timestamp_seconds{job="nacelle/tenants/acme",pod="acme-1",place="s3"}', values: 0x240}
      - {series: 'nacelle_snapshot_failing{job="nacelle/tenants/acme",pod="acme-0",place="s3"}', values: 0x125 1x23 0x90}
      - {series: 'nacelle_snapshot_failing{job="nacelle/other/acme",pod="acme-0",place="s3"}', values: 1x240}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertname=~"NacelleBackups.*",alertstate="firing"}[4h])', eval_time: 4h, exp_samples: []}

  - name: a long outage of S3 fires both, for S3 alone
    interval: 1m
    input_series:
      - {series: 'nacelle_snapshot_last_timestamp_seconds{job="nacelle/tenants/acme",pod="acme-0",place="s3"}', values: 60x240}
      - {series: 'nacelle_snapshot_last_timestamp_seconds{job="nacelle/tenants/acme",pod="acme-0",place="disk"}', values: 60x60 3660x59 7260x59 10860x59}
      - {series: 'nacelle_snapshot_failing{job="nacelle/tenants/acme",pod="acme-0",place="s3"}', values: 0x60 1x179}
      - {series: 'nacelle_snapshot_failing{job="nacelle/tenants/acme",pod="acme-0",place="disk"}', values: 0x240}
    promql_expr_test:
      - expr: count by (alertname, place, severity) (ALERTS{alertname=~"NacelleBackups.*",alertstate="firing"})
        eval_time: 190m
        exp_samples:
          - {labels: '{alertname="NacelleBackupsFailing",place="s3",severity="warning"}', value: 1}
          - {labels: '{alertname="NacelleBackupsStale",place="s3",severity="critical"}', value: 1}
    alert_rule_test:
      - alertname: NacelleBackupsFailing
        eval_time: 95m
        exp_alerts:
          - exp_labels: {job: nacelle/tenants/acme, place: s3, namespace: tenants, tenant: acme, severity: warning}
            exp_annotations:
              summary: Backups of tenants/acme to s3 keep failing. Run `kubectl -n tenants exec statefulset/acme -- nacelle status` for the reason.

  - name: a failed verification fires unless its retry passes, and an overdue one unless a replica only lags
    interval: 1m
    input_series:
      - {series: 'nacelle_snapshot_verification_failing{job="nacelle/tenants/acme",pod="acme-0"}', values: 0x9 1x4 0x45 1x179}
      - {series: 'nacelle_snapshot_verification_overdue{job="nacelle/tenants/acme",pod="acme-0"}', values: 0x119 1x120}
      - {series: 'nacelle_snapshot_verification_overdue{job="nacelle/tenants/acme",pod="acme-1"}', values: 1x240}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertname=~".*Verif.*",alertstate="firing"}[70m])', eval_time: 70m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertname=~".*Verif.*",alertstate="firing"})
        eval_time: 170m
        exp_samples: [{labels: '{alertname="NacelleBackupVerificationFailing"}', value: 1}]
      - expr: count by (alertname, severity) (ALERTS{alertname=~".*Verif.*",alertstate="firing"})
        eval_time: 190m
        exp_samples:
          - {labels: '{alertname="NacelleBackupVerificationFailing",severity="warning"}', value: 1}
          - {labels: '{alertname="NacelleBackupNotVerified",severity="critical"}', value: 1}
