{{- /* nacelle.backupConfig is the server's backup settings, as JSON. Empty values are left out, so the server's
  defaults apply. */}}
{{- define "nacelle.backupConfig" -}}
{{- $backups := .Values.backups | default dict }}
{{- $config := dict }}
{{- range $key, $value := dict
  "snapshotKeep" $backups.keep
  "snapshotSpace" $backups.space
  "snapshotRecipient" $backups.recipients
  "snapshotURL" ($backups.s3).url
  "s3Endpoint" ($backups.s3).endpoint
  "s3Region" ($backups.s3).region
}}
  {{- if $value }}{{ $_ := set $config $key $value }}{{ end }}
{{- end }}
{{- range $key, $value := dict "snapshotInterval" $backups.interval "snapshotBeforeUpgrade" $backups.beforeUpgrade }}
  {{- if not (kindIs "invalid" $value) }}{{ $_ := set $config $key (toString $value) }}{{ end }}
{{- end }}
{{- toJson $config }}
{{- end }}

{{- /* nacelle.backupSeconds is the time between backups in seconds. It is 0 if they are turned off. */}}
{{- define "nacelle.backupSeconds" -}}
{{ include "nacelle.seconds" ((include "nacelle.backupConfig" . | fromJson).snapshotInterval | default "6h") }}
{{- end }}

{{- /* nacelle.s3Env is the environment variables with the S3 credentials. They are optional, because a missing
  Secret must not keep the API from starting. */}}
{{- define "nacelle.s3Env" -}}
{{- with $secret := ((.Values.backups).s3).credentialsSecret }}
{{- range list "AWS_ACCESS_KEY_ID" "AWS_SECRET_ACCESS_KEY" }}
- {{ toJson (dict "name" . "valueFrom" (dict "secretKeyRef" (dict "name" $secret "key" . "optional" true))) }}
{{- end }}
{{- end }}
{{- end }}

{{- /* nacelle.restoreContainer is the init container that restores the backup in restore.from. */}}
{{- define "nacelle.restoreContainer" -}}
- name: restore
  {{- include "nacelle.container" . | nindent 2 }}
  args:
    - snapshot
    - restore-replica
    - --keys-dir=/etc/nacelle-restore
    - --force={{ .Values.restore.force | default false }}
    {{- /* Escape each $, because Kubernetes expands $(NAME) in arguments. */}}
    - {{ .Values.restore.from | replace "$" "$$" | toJson }}
  env:
    {{- include "nacelle.env" . | nindent 4 }}
    {{- include "nacelle.settingsEnv" (list . .Values.extraEnv) | nindent 4 }}
    - {name: NACELLE_TENANT, value: {{ .Release.Name | quote }}}
    {{- include "nacelle.s3Env" . | nindent 4 }}
    {{- range .Values.extraEnv }}
    - {{ toJson . }}
    {{- end }}
  resources: {{ include "nacelle.resources" (.Values.resources).server }}
  volumeMounts:
    - {name: data, mountPath: /var/lib/nacelle}
    - {name: config, mountPath: /etc/nacelle, readOnly: true}
    - {name: hosting-token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
    {{- if .Values.restore.keySecret }}
    - {name: restore-keys, mountPath: /etc/nacelle-restore, readOnly: true}
    {{- end }}
    {{- range .Values.extraVolumeMounts }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
