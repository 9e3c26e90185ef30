{{- /* A cluster has one operator, so names don't depend on the release's. */}}
{{- define "operator.labels" -}}
{app.kubernetes.io/name: nacelle-operator}
{{- end }}

{{- define "operator.account" -}}
{kind: ServiceAccount, name: nacelle-operator, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
