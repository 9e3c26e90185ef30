apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "nacelle.metadata" (list . "") | nindent 2 }}
data:
  nacelle.yaml: |
    {{- include "nacelle.config" . | nindent 4 }}
