{{- /* The directory is named after the Secret, so that a pod can tell whether it has the CA that a rotation is meant for. */}}
{{- define "nacelle.caDir" -}}
{{ with (.Values.ca).secretName }}/etc/nacelle-ca/{{ . }}{{ end }}
{{- end }}

{{- /* The sidecar watches this annotation of the StatefulSet. */}}
{{- define "nacelle.rotate" -}}
{{- $rotate := .Values.rotate | default dict }}
{{- $counts := dict }}
{{- range $value, $kind := dict "certs" "certs" "ca" "ca" "etcdCA" "etcd-ca" "serviceAccountKey" "service-account-key" "encryptionKey" "encryption-key" "admin" "admin" }}
  {{- $_ := set $counts $kind (index $rotate $value | int64) }}
{{- end }}
{{- $nodes := list }}
{{- range $rotate.skipNodes }}{{ $nodes = append $nodes (lower .) }}{{ end }}
{{- $dir := include "nacelle.caDir" . }}
{{- toJson (dict
  "counts" $counts
  "overlap" (kindIs "invalid" $rotate.overlap | ternary "30d" (toString $rotate.overlap))
  "skipNodes" $nodes
  "skipPods" ($rotate.skipPods | default false)
  "caCert" (and $dir (print $dir "/tls.crt"))
) }}
{{- end }}
