{{- if .Values.monitoring.serviceMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "nacelle.monitoringMetadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "nacelle.selector" . | nindent 6 }}
  endpoints:
    # Only NAME-peers has this port, and it lists unready replicas too.
    - port: metrics
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ include "nacelle.job" . | quote }}}
{{- end }}
