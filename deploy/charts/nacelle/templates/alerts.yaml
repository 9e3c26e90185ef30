{{- if .Values.monitoring.alertRules }}
{{- $job := printf "job=%q" (include "nacelle.job" .) }}
{{- $tenant := print .Release.Namespace "/" .Release.Name }}
{{- $kubectl := print "kubectl -n " .Release.Namespace }}
{{- $pod := "{{ $labels.pod }}" }}
{{- $lifetime := include "nacelle.seconds" .Values.cluster.certLifetime | int64 }}
{{- $labels := printf "namespace: %q, tenant: %q" .Release.Namespace .Release.Name }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "nacelle.monitoringMetadata" . | nindent 2 }}
spec:
  groups:
    - name: {{ include "nacelle.job" . | quote }}
      rules:
        # This counts the targets that are up, because a pod without an address has no target that could be reported down.
        - alert: NacelleReplicaDown
          expr: (sum(up{ {{- $job -}} }) or vector(0)) < {{ int .Values.replicas }}
          for: 5m
          labels: {severity: {{ gt (int .Values.replicas) 1 | ternary "warning" "critical" }}, {{ $labels }}}
          annotations:
            summary: A replica of {{ $tenant }} doesn't answer. Run `{{ $kubectl }} describe pods -l app.kubernetes.io/instance={{ .Release.Name }}`.
        - alert: NacelleEtcdHasNoLeader
          expr: etcd_server_has_leader{ {{- $job -}} } == 0
          for: 2m
          labels: {severity: critical, {{ $labels }}}
          annotations:
            summary: Replica {{ $pod }} of {{ $tenant }} has no etcd leader, so it can't serve. Bring back the other replicas, and read `{{ $kubectl }} logs {{ $pod }}`.
        - alert: NacelleStorageNearlyFull
          expr: nacelle_storage_used_bytes{ {{- $job -}} } / nacelle_storage_quota_bytes{ {{- $job -}} } > 0.8
          for: 5m
          labels: {severity: warning, {{ $labels }}}
          annotations:
            summary: The database of {{ $tenant }} uses over 80% of its quota. At 100%, writes are refused. Raise storage.size or storage.quota.
        {{- with include "nacelle.backupSeconds" . | int64 }}
        - alert: NacelleBackupsFailing
          expr: max by (job, place) (nacelle_snapshot_failing{ {{- $job -}} }) == 1
          for: 30m
          labels: {severity: warning, {{ $labels }}}
          annotations:
            summary: Backups of {{ $tenant }} to {{ "{{ $labels.place }}" }} keep failing. Run `{{ $kubectl }} exec statefulset/{{ $.Release.Name }} -- nacelle status` for the reason.
        # The timestamp is 0 until the first backup is taken, so this also fires if there has never been one.
        - alert: NacelleBackupsStale
          expr: time() - max by (job, place) (nacelle_snapshot_last_timestamp_seconds{ {{- $job -}} }) > {{ mul 2 . }}
          for: 1h
          labels: {severity: critical, {{ $labels }}}
          annotations:
            summary: The newest backup of {{ $tenant }} in {{ "{{ $labels.place }}" }} is missing, or over two intervals old. Run `{{ $kubectl }} exec statefulset/{{ $.Release.Name }} -- nacelle status` for the reason.
        {{- end }}
        {{- if include "nacelle.verifySeconds" . | int64 }}
        - alert: NacelleBackupVerificationFailing
          expr: max by (job) (nacelle_snapshot_verification_failing{ {{- $job -}} }) == 1
          for: 15m
          labels: {severity: warning, {{ $labels }}}
          annotations:
            summary: The latest verification of a backup of {{ $tenant }} failed. Run `{{ $kubectl }} exec statefulset/{{ .Release.Name }} -- nacelle status` for the reason.
        - alert: NacelleBackupNotVerified
          expr: min by (job) (nacelle_snapshot_verification_overdue{ {{- $job -}} }) == 1
          for: 1h
          labels: {severity: critical, {{ $labels }}}
          annotations:
            summary: No backup of {{ $tenant }} has passed its verification for two intervals. Run `{{ $kubectl }} describe pods -l nacelle.io/copy-of={{ .Release.Name }}`.
        {{- end }}
        # Certificates are renewed when a third of their lifetime is left, and this fires when a fifth is left. It
        # leaves out the CAs, which have another lifetime. It compares with the time of the sample and not with the
        # current time, so that a short lifetime doesn't make it fire between two scrapes.
        {{- $expiry := printf "nacelle_credential_expiry_timestamp_seconds{%s,name!~\".*-ca\"}" $job }}
        - alert: NacelleCertificateNotRenewed
          expr: min by (job, pod) ({{ $expiry }} - timestamp({{ $expiry }})) < {{ div $lifetime 5 }}
          for: {{ min 900 (div $lifetime 10) }}s
          labels: {severity: critical, {{ $labels }}}
          annotations:
            summary: A certificate of {{ $tenant }} is overdue for renewal. Read `{{ $kubectl }} logs {{ $pod }} -c sidecar`.
        - alert: NacelleCAExpiresSoon
          expr: min by (job, name) (nacelle_credential_expiry_timestamp_seconds{ {{- $job -}} ,name=~".*-ca"}) - time() < 365 * 86400
          for: 15m
          labels: {severity: warning, {{ $labels }}}
          annotations:
            summary: The {{ "{{ $labels.name }}" }} of {{ $tenant }} expires within a year. Raise rotate.ca, or rotate.etcdCA for etcd's.
        - alert: NacelleSidecarUnhealthy
          expr: nacelle_sidecar_healthy{ {{- $job -}} } == 0
          for: 10m
          labels: {severity: warning, {{ $labels }}}
          annotations:
            summary: A sidecar of {{ $tenant }} keeps failing. Run `{{ $kubectl }} exec {{ $pod }} -- nacelle status` for the reason.
        {{- $status := print "Run `" $kubectl " exec statefulset/" .Release.Name " -- nacelle status` for the reason." }}
        - alert: NacelleControllerDown
          expr: max by (job, name) (nacelle_controller_up{ {{- $job -}} }) == 0
          for: 5m
          labels: {severity: critical, {{ $labels }}}
          annotations:
            summary: The {{ "{{ $labels.name }}" }} of {{ $tenant }} is down. {{ $status }}
        - alert: NacelleControllerRestarting
          expr: sum by (job, name) (increase(nacelle_controller_restarts_total{ {{- $job -}} }[15m])) > 3
          for: 5m
          labels: {severity: warning, {{ $labels }}}
          annotations:
            summary: The {{ "{{ $labels.name }}" }} of {{ $tenant }} keeps failing. {{ $status }}
        - alert: NacelleControllersHaveNoLeader
          expr: count by (job) (nacelle_cache_up{ {{- $job -}} }) unless on (job) nacelle_controller_up{ {{- $job -}} }
          for: 5m
          labels: {severity: critical, {{ $labels }}}
          annotations:
            summary: No replica of {{ $tenant }} runs the scheduler and controllers. {{ $status }}
        - alert: NacelleCacheStopped
          expr: min by (job, resource) (nacelle_cache_up{ {{- $job -}} }) == 0
          for: 5m
          labels: {severity: warning, {{ $labels }}}
          annotations:
            summary: The cache of {{ "{{ $labels.resource }}" }} in {{ $tenant }} no longer receives updates. {{ $status }}
        - alert: NacelleAddonDown
          expr: max by (job, name) (nacelle_addon_up{ {{- $job -}} }) == 0
          for: 10m
          labels: {severity: critical, {{ $labels }}}
          annotations:
            summary: The add-on {{ "{{ $labels.name }}" }} of {{ $tenant }} has no ready pod although nodes are ready, or can't be applied. {{ $status }}
        - alert: NacelleTunnelDown
          expr: max by (job, node) (nacelle_tunnel_connected{ {{- $job -}} }) == 0
          for: 10m
          labels: {severity: warning, {{ $labels }}}
          annotations:
            summary: Node {{ "{{ $labels.node }}" }} of {{ $tenant }} has no tunnel, so logs and exec fail. Read `journalctl -u nacelle-agent` on it, or delete the Node if it is gone.
        # A failed health probe also returns 500. It has no resource label, so resource!="" leaves it out.
        - alert: NacelleAPIErrors
          expr: >-
            sum by (job) (rate(apiserver_request_total{ {{- $job -}} ,resource!="",code=~"5.."}[5m]))
            / sum by (job) (rate(apiserver_request_total{ {{- $job -}} ,resource!=""}[5m])) > 0.05
          for: 10m
          labels: {severity: warning, {{ $labels }}}
          annotations:
            summary: Over 5% of the API requests to {{ $tenant }} fail. Check its admission webhooks, and read `{{ $kubectl }} logs statefulset/{{ .Release.Name }}`.
        - alert: NacelleSlowDisk
          expr: histogram_quantile(0.99, rate(etcd_disk_wal_fsync_duration_seconds_bucket{ {{- $job -}} }[5m])) > 0.5
          for: 10m
          labels: {severity: warning, {{ $labels }}}
          annotations:
            summary: The volume of {{ $pod }} of {{ $tenant }} takes over 0.5 s to sync, which stalls writes. Give it a faster or less busy disk.
{{- end }}
