apiVersion: v1
kind: Service
metadata:
  name: nacelle-operator-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "nacelle-operator.labels" . }}
spec:
  # Only the leader reports control planes, so each pod must be scraped by itself.
  clusterIP: None
  selector: {{ include "nacelle-operator.labels" . }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
{{- if (.Values.monitoring).serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "nacelle-operator.monitoringMetadata" . | nindent 2 }}
spec:
  selector:
    matchLabels: {{ include "nacelle-operator.labels" . }}
  endpoints:
    - port: metrics
      # The label namespace must stay that of the control plane, and not become the operator's.
      honorLabels: true
      relabelings:
        - {action: replace, targetLabel: job, replacement: nacelle-operator}
{{- end }}
