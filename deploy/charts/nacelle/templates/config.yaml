apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "nacelle.metadata" (list . "") | nindent 2 }}
{{- /* Not by nindent, which misses some of what YAML takes for a line break. */}}
{{ toYaml (dict "data" (dict "nacelle.yaml" (print (include "nacelle.config" .) "\n"))) }}
