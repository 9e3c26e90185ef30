{{- $replicas := int .Values.replicas }}
{{- if and (gt $replicas 0) (eq (mod $replicas 2) 0) }}
  {{- fail (printf "replicas is %d, but an even number survives no more failures than the odd one below it; use 1 or 3" $replicas) }}
{{- end }}
{{- if not (regexMatch "^[a-z]([-a-z0-9]{0,50}[a-z0-9])?$" .Release.Name) }}
  {{- fail "the release's name is also a Service's and a StatefulSet's: start it with a letter, and use at most 52 letters, digits and dashes" }}
{{- end }}
{{- $host := include "nacelle.host" . }}
{{- if and (.Values.endpoint | default "" | trim) (not (regexMatch "^([a-z0-9]([-a-z0-9.]*[a-z0-9])?|([0-9a-f]*:){2,}[0-9a-f.]*)$" $host)) }}
  {{- fail (printf "endpoint is %q; use HOST or HOST:PORT" .Values.endpoint) }}
{{- end }}
{{- with include "nacelle.givenPort" . | trimPrefix ":" }}
  {{- if or (lt (atoi .) 1) (gt (atoi .) 65535) }}
    {{- fail (printf "the endpoint's port is %s; use one from 1 to 65535" .) }}
  {{- end }}
{{- end }}
{{- if lt (include "nacelle.seconds" .Values.cluster.certLifetime | int64) 60 }}
  {{- fail (printf "cluster.certLifetime is %s; use at least 1m" .Values.cluster.certLifetime) }}
{{- end }}
{{- if and (or .Values.ingress.enabled .Values.tlsRoute.enabled) (regexMatch "^[0-9.]*$|:" $host) }}
  {{- fail "an Ingress or a TLSRoute routes by server name; set endpoint to a DNS name" }}
{{- end }}
{{- if and .Values.tlsRoute.enabled (not .Values.tlsRoute.parentRefs) }}
  {{- fail "tlsRoute.parentRefs must name a Gateway that has a TLS listener in Passthrough mode" }}
{{- end }}
{{- if and .Values.join.publish (not $host) (ne .Values.service.type "LoadBalancer") }}
  {{- fail "join.publish needs an address for workers to join; set endpoint, or service.type=LoadBalancer" }}
{{- end }}
{{- $s3 := (.Values.backups).s3 | default dict }}
{{- if and (or $s3.url (hasPrefix "s3://" ((.Values.restore).from | default ""))) (not $s3.endpoint) }}
  {{- fail "an S3 URL needs backups.s3.endpoint, such as https://s3.eu-west-1.amazonaws.com" }}
{{- end }}
