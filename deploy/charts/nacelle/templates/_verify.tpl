{{- /* nacelle.verifySeconds is the time between verifications of backups in seconds. It is 0 if there are none. */}}
{{- define "nacelle.verifySeconds" -}}
{{- $interval := (.Values.backups).verifyInterval }}
{{- if kindIs "invalid" $interval }}{{ $interval = "1d" }}{{ end }}
{{- if and (include "nacelle.backupSeconds" . | int64) (int .Values.replicas) }}
  {{- include "nacelle.seconds" (toString $interval) }}
{{- else }}0{{ end }}
{{- end }}

{{- /* nacelle.verifySchedule is the CronJob's schedule. A hash of the tenant's name gives its place in the interval, so that
  tenants don't all run at once. The schema allows only intervals that a schedule can express. */}}
{{- define "nacelle.verifySchedule" -}}
{{- $every := div (include "nacelle.verifySeconds" . | int64) 60 }}
{{- $hash := print .Release.Namespace "/" .Release.Name | sha256sum | trunc 7 | print "0x" | int64 }}
{{- $minute := mod $hash $every }}
{{- $hour := div $minute 60 }}
{{- if lt $every 60 }}{{ printf "%d-59/%d * * * *" $minute $every }}
{{- else if lt $every 1440 }}{{ printf "%d %d-23/%d * * *" (mod $minute 60) $hour (div $every 60) }}
{{- else if eq $every 1440 }}{{ printf "%d %d * * *" (mod $minute 60) $hour }}
{{- else }}{{ printf "%d %d * * %d" (mod $minute 60) (mod $hour 24) (div $hour 24) }}
{{- end }}
{{- end }}
