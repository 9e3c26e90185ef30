{{- if (.Values.monitoring).alertRules }}
{{- $job := `job="nacelle-operator"` }}
{{- $object := "{{ $labels.namespace }}/{{ $labels.name }}" }}
{{- $describe := "Run `kubectl -n {{ $labels.namespace }} describe ncp {{ $labels.name }}`." }}
{{- /* The figures of a control plane that is unavailable, is paused or gives no report are not kept up to date, so they fire nothing. */}}
{{- $condition := print "nacelle_control_plane_condition{" $job }}
{{- $notPaused := print "unless on (namespace, name) " $condition `,condition="Paused"} == 1` }}
{{- $apiReady := print "and on (namespace, name) " $condition `,condition="APIReady"} == 1 ` $notPaused }}
{{- $current := print $apiReady " unless on (namespace, name) " $condition `,condition="Healthy",reason="NoReport"}` }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "nacelle-operator.monitoringMetadata" . | nindent 2 }}
spec:
  groups:
    # Each rule drops the labels of the operator's pod, so that an alert goes on when another pod takes over.
    - name: nacelle-operator
      rules:
        - alert: NacelleOperatorDown
          expr: absent(nacelle_control_planes{ {{- $job -}} })
          for: 5m
          labels: {severity: critical, namespace: {{ .Release.Namespace | quote }}}
          annotations:
            summary: No Nacelle operator reports, so no other alert of the fleet can fire. Run `kubectl -n {{ .Release.Namespace }} describe pods -l app.kubernetes.io/name=nacelle-operator`.
        # The operator tries a failing control plane again at least every 17 minutes.
        - alert: NacelleOperatorFailing
          expr: sum(increase(controller_runtime_reconcile_errors_total{ {{- $job -}} ,controller="nacellecontrolplane"}[20m])) > 0
          for: 1h
          labels: {severity: warning, namespace: {{ .Release.Namespace | quote }}}
          annotations:
            summary: The Nacelle operator keeps failing, so a control plane's status may be out of date. Run `kubectl -n {{ .Release.Namespace }} logs -l app.kubernetes.io/name=nacelle-operator`.
        - alert: NacelleFleetUnavailable
          expr: max by (namespace, name) ({{ $condition }},condition="Available",reason!~"Stopped|Deleting"}) == 0 {{ $notPaused }}
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: The control plane {{ $object }} is not available. {{ $describe }}
        - alert: NacelleFleetUnhealthy
          expr: max by (namespace, name) ({{ $condition }},condition="Healthy"}) == 0 {{ $apiReady }}
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: The server of {{ $object }} reports a problem, or gives no report. {{ $describe }}
        - alert: NacelleFleetSpecNotApplied
          expr: max by (namespace, name) ({{ $condition }},condition="Configured"}) == 0 {{ $notPaused }}
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: The operator can't apply the spec of {{ $object }}. {{ $describe }}
        - alert: NacelleFleetDeletionBlocked
          expr: max by (namespace, name) ({{ $condition }},condition="Deleting"}) == 1 {{ $notPaused }}
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: The operator can't finish deleting {{ $object }}. {{ $describe }}
        - alert: NacelleFleetNodesNotReady
          expr: >-
            max by (namespace, name) (nacelle_control_plane_nodes{ {{- $job -}} } - nacelle_control_plane_ready_nodes{ {{- $job -}} }) > 0
            {{ $current }}
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: Nodes of {{ $object }} are not ready. {{ $describe }}
        - alert: NacelleFleetNearLimit
          expr: >-
            max by (namespace, name, resource) (nacelle_control_plane_used_bytes{ {{- $job -}} } / nacelle_control_plane_limit_bytes{ {{- $job -}} }) > 0.8
            {{ $current }}
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The {{ "{{ $labels.resource }}" }} of {{ $object }} is over 80% full. At 100%, writes are refused. Delete objects, or raise the limit.
        # The timestamp is 0 until the first backup. A new control plane gets two intervals for that, and one whose backups have
        # just been turned on takes its first long before the hour is over.
        {{- $age := print "time() - max by (namespace, name) (%s{" $job "} > nacelle_control_plane_created_timestamp_seconds{" $job "} or nacelle_control_plane_created_timestamp_seconds{" $job "})" }}
        - alert: NacelleFleetBackupsStale
          expr: >-
            {{ printf $age "nacelle_control_plane_backup_taken_timestamp_seconds" }}
            > 2 * max by (namespace, name) (nacelle_control_plane_backup_interval_seconds{ {{- $job -}} })
            {{ $current }}
          for: 1h
          labels: {severity: critical}
          annotations:
            summary: The newest backup of {{ $object }} is missing, or over two intervals old. {{ $describe }}
        - alert: NacelleFleetBackupsNotVerified
          expr: max by (namespace, name) (nacelle_control_plane_backup_verification_overdue{ {{- $job -}} }) == 1 {{ $current }}
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: No backup of {{ $object }} has passed its verification for two intervals. {{ $describe }}
        # Certificates are renewed when a third of their lifetime is left. One that was there a week ago, and has under three
        # days left, is overdue whatever its lifetime is.
        {{- $expiry := print "max by (namespace, name) (nacelle_control_plane_credential_expiry_timestamp_seconds{" $job "}" }}
        - alert: NacelleFleetCredentialExpiresSoon
          expr: ({{ $expiry }}) == {{ $expiry }} offset 7d)) - time() < 3 * 86400 {{ $current }}
          for: 15m
          labels: {severity: critical}
          annotations:
            summary: A credential of {{ $object }} expires within three days, and has not been renewed. {{ $describe }}
        - alert: NacelleRolloutHalted
          expr: max by (namespace, name) (nacelle_rollout_phase{ {{- $job -}} ,phase="Halted"})
          for: 1m
          labels: {severity: warning}
          annotations:
            summary: The rollout {{ $object }} has halted. Run `kubectl -n {{ "{{ $labels.namespace }} describe nacellerollout {{ $labels.name }}" }}`.
{{- end }}
