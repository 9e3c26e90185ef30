{{- $seconds := include "nacelle.verifySeconds" . | int64 }}
{{- if $seconds }}
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- /* A CronJob's name has at most 52 characters, as a release's has. */}}
  {{- include "nacelle.metadata" (list . (le (len .Release.Name) 45 | ternary "-verify" "")) | nindent 2 }}
spec:
  schedule: {{ include "nacelle.verifySchedule" . | quote }}
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  # The result is in the tenant's status. The latest Jobs stay for their logs.
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 1
  jobTemplate:
    spec:
      backoffLimit: 1
      activeDeadlineSeconds: 3600
      ttlSecondsAfterFinished: {{ max $seconds 86400 }}
      template:
        metadata:
          # These pods lack the labels by which the tenant's Services and its PodDisruptionBudget select.
          {{- $labels := omit (.Values.podLabels | default dict) "app.kubernetes.io/name" "app.kubernetes.io/instance" }}
          labels: {{ include "nacelle.overlay" (list $labels (dict "nacelle.io/copy-of" .Release.Name)) }}
          {{- with .Values.podAnnotations }}
          annotations: {{ toJson . }}
          {{- end }}
        spec:
          restartPolicy: Never
          # The account may have a role for S3. The pod gets no token for the hosting cluster.
          serviceAccountName: {{ .Release.Name | quote }}
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
            {{- range $key := list "runAsUser" "runAsGroup" "fsGroup" }}
            {{- if not (kindIs "invalid" (index $.Values $key)) }}
            {{ $key }}: {{ index $.Values $key | int64 }}
            {{- end }}
            {{- end }}
          {{- with .Values.imagePullSecrets }}
          imagePullSecrets:
            {{- range . }}
            - name: {{ quote . }}
            {{- end }}
          {{- end }}
          {{- range $key := list "nodeSelector" "tolerations" }}
          {{- with index $.Values $key }}
          {{ $key }}: {{ toJson . }}
          {{- end }}
          {{- end }}
          {{- with (.Values.affinity).nodeAffinity }}
          affinity: {{ toJson (dict "nodeAffinity" .) }}
          {{- end }}
          containers:
            - name: verify
              {{- include "nacelle.container" . | nindent 14 }}
              args: [snapshot, verify-tenant]
              env:
                {{- include "nacelle.env" . | nindent 16 }}
                - {name: NACELLE_TENANT_IDENTITY, value: /etc/nacelle-identity/identity.json}
                - {name: NACELLE_TENANT_API, value: "{{ .Release.Name }}.{{ .Release.Namespace }}.svc:{{ int .Values.service.port }}"}
                {{- include "nacelle.s3Env" . | nindent 16 }}
                {{- range .Values.extraEnv }}
                - {{ toJson . }}
                {{- end }}
              resources: {{ include "nacelle.resources" (.Values.resources).server }}
              volumeMounts:
                - {name: data, mountPath: /var/lib/nacelle}
                - {name: run, mountPath: /run/nacelle}
                - {name: config, mountPath: /etc/nacelle, readOnly: true}
                - {name: nacelle-identity, mountPath: /etc/nacelle-identity, readOnly: true}
                {{- /* The user's volumes may hold a token or a CA for S3. Those that may be bound to one node are left out. */}}
                {{- $volumes := dict }}
                {{- range .Values.extraVolumes }}
                {{- if not (or .persistentVolumeClaim .ephemeral) }}{{ $_ := set $volumes (toString .name) . }}{{ end }}
                {{- end }}
                {{- range .Values.extraVolumeMounts }}
                {{- if hasKey $volumes (toString .name) }}
                - {{ include "nacelle.overlay" (list . (dict "readOnly" true)) }}
                {{- end }}
                {{- end }}
          volumes:
            # A restore needs twice the database's size, and room for etcd's log. The pod requests none of that, because most
            # databases are far smaller than their volume. The command checks the node's free space instead.
            {{- $quota := include "nacelle.bytes" (.Values.storage.quota | default "") }}
            {{- $largest := max (include "nacelle.bytes" .Values.storage.size) $quota }}
            - name: data
              emptyDir: {sizeLimit: {{ add (div $largest 524288) 256 }}Mi}
            # The copy's keys stay in memory.
            - name: run
              emptyDir: {medium: Memory, sizeLimit: 16Mi}
            - name: config
              configMap: {name: {{ .Release.Name | quote }}}
            - name: nacelle-identity
              secret: {secretName: {{ .Release.Name }}-identity}
            {{- range $volumes }}
            - {{ toJson . }}
            {{- end }}
{{- end }}
