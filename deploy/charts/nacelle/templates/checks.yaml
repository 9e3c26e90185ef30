{{- /* This file renders no object. It rejects values that the schema allows, but that can't work. */}}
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
{{- if and .Values.cluster.networkPolicy (eq (toString .Values.cluster.podNetwork) "false") }}
  {{- fail "cluster.networkPolicy needs cluster.podNetwork; with your own CNI, leave it unset and let that CNI enforce policies" }}
{{- end }}
{{- /* The server checks the same limits, but only after a working pod has been replaced. */}}
{{- range list
  (dict "name" "storage.size" "size" .Values.storage.size "leastMi" 64)
  (dict "name" "storage.quota" "size" .Values.storage.quota "leastMi" 16)
  (dict "name" "backups.space" "size" (.Values.backups).space "leastMi" 0.001)
}}
  {{- if .size }}
    {{- $mebibytes := include "nacelle.mebibytes" .size | float64 }}
    {{- if or (lt $mebibytes (float64 .leastMi)) (gt $mebibytes 1099511627776.0) }}
      {{- fail (printf "%s is %s; use a size from %vMi to 1048576Ti" .name .size .leastMi) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- with .Values.storage.initialSize }}
  {{- if lt (include "nacelle.bytes" . | int64) 67108864 }}{{ fail (printf "storage.initialSize is %s; use at least 64Mi" .) }}{{ end }}
{{- end }}
{{- include "nacelle.checkSize" . }}
{{- range $name, $duration := dict
  "cluster.certLifetime" .Values.cluster.certLifetime
  "backups.interval" (.Values.backups).interval
  "join.ttl" (and .Values.join.publish .Values.join.ttl)
  "rotate.overlap" (.Values.rotate).overlap
}}
  {{- if $duration }}
    {{- $seconds := include "nacelle.seconds" (toString $duration) | int64 }}
    {{- $mostDays := hasSuffix "d" (toString $duration) | ternary 65535 73000 }}
    {{- if or (lt $seconds 0) (gt $seconds (mul $mostDays 86400)) }}
      {{- fail (printf "%s is %v; use at most %d days" $name $duration $mostDays) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- if and .Values.join.publish (lt (include "nacelle.seconds" .Values.join.ttl | int64) 10) }}
  {{- fail (printf "join.ttl is %s; use at least 10s" .Values.join.ttl) }}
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
