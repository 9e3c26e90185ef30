# Cases for `promtool test rules`: tenants/acme, with one replica and certificates that last 3000 s.
rule_files: [rules.json]
evaluation_interval: 1m
tests:
  - name: a certificate that is renewed at two thirds of its life never fires
    interval: 1m
    input_series:
      - {series: 'up{job="nacelle/tenants/acme",pod="acme-0"}', values: 1x60}
      - {series: 'nacelle_credential_expiry_timestamp_seconds{job="nacelle/tenants/acme",pod="acme-0",name="serving"}', values: 3000x33 5000x26}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS[60m])', eval_time: 60m, exp_samples: []}

  - name: one that isn't renewed fires before it expires
    interval: 1m
    input_series:
      - {series: 'up{job="nacelle/tenants/acme",pod="acme-0"}', values: 1x60}
      - {series: 'nacelle_credential_expiry_timestamp_seconds{job="nacelle/tenants/acme",pod="acme-0",name="serving"}', values: 3000x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 47m
        exp_samples: [{labels: '{alertname="NacelleCertificateNotRenewed"}', value: 1}]

  - name: the only replica is down when it has no target at all
    interval: 1m
    input_series: []
    promql_expr_test:
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{alertname="NacelleReplicaDown",severity="critical"}', value: 1}]
