# Cases for `promtool test rules`: the alerts of the operator's chart, over a week.
rule_files: [rules.json]
evaluation_interval: 1h
tests:
  - name: a credential that is overdue fires, and one with a short lifetime does not
    interval: 1h
    input_series:
      - {series: 'nacelle_control_planes{job="nacelle-operator"}', values: 1x175}
      - {series: 'nacelle_control_plane_condition{job="nacelle-operator",namespace="tenants",name="overdue",condition="APIReady",reason="APIReady"}', values: 1x175}
      - {series: 'nacelle_control_plane_credential_expiry_timestamp_seconds{job="nacelle-operator",namespace="tenants",name="overdue"}', values: 777600x175}
      - {series: 'nacelle_control_plane_condition{job="nacelle-operator",namespace="tenants",name="short",condition="APIReady",reason="APIReady"}', values: 1x175}
      - {series: 'nacelle_control_plane_credential_expiry_timestamp_seconds{job="nacelle-operator",namespace="tenants",name="short"}', values: 86400+3600x175}
      - {series: 'nacelle_control_plane_condition{job="nacelle-operator",namespace="tenants",name="later",condition="APIReady",reason="APIReady"}', values: 1x175}
      - {series: 'nacelle_control_plane_credential_expiry_timestamp_seconds{job="nacelle-operator",namespace="tenants",name="later"}', values: 1000000x175}
    promql_expr_test:
      - expr: count by (alertname, name) (ALERTS{alertstate="firing"})
        eval_time: 169h
        exp_samples:
          - {labels: '{alertname="NacelleFleetCredentialExpiresSoon",name="overdue"}', value: 1}
