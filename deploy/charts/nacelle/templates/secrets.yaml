{{- /* The sidecar fills these in. It makes NAME-identity itself, so that uninstalling keeps it. */}}
apiVersion: v1
kind: Secret
metadata:
  {{- include "nacelle.metadata" (list . "-kubeconfig") | nindent 2 }}
type: Opaque
{{- if .Values.join.publish }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "nacelle.metadata" (list . "-join") | nindent 2 }}
type: Opaque
{{- end }}
