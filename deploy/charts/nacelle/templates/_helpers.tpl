{{- /* These never change: the StatefulSet's selector, its volumes and the identity Secret carry them. */}}
{{- define "nacelle.selector" -}}
app.kubernetes.io/name: nacelle
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "nacelle.labels" -}}
{{ include "nacelle.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service | quote }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | quote }}
{{- end }}

{{- /* Takes (list $ SUFFIX). */}}
{{- define "nacelle.metadata" -}}
{{- $ := first . -}}
name: {{ print $.Release.Name (last .) | quote }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "nacelle.labels" $ | nindent 2 }}
{{- end }}

{{- define "nacelle.bareEndpoint" -}}
{{ .Values.endpoint | trim | lower | trimPrefix "https://" | trimSuffix "/" }}
{{- end }}

{{- /* The endpoint's port with its colon, or nothing. */}}
{{- define "nacelle.givenPort" -}}
{{- $endpoint := include "nacelle.bareEndpoint" . }}
{{- if regexMatch "^(\\[.*\\]|[^:]*):[0-9]+$" $endpoint }}{{ regexFind ":[0-9]+$" $endpoint }}{{ end }}
{{- end }}

{{- define "nacelle.host" -}}
{{ include "nacelle.bareEndpoint" . | trimSuffix (include "nacelle.givenPort" .) | trimAll "[]" | trimSuffix "." }}
{{- end }}

{{- /* HOST:PORT, or nothing where the sidecar has to learn some of it from the Service. */}}
{{- define "nacelle.endpoint" -}}
{{- $host := include "nacelle.host" . }}
{{- $port := include "nacelle.givenPort" . }}
{{- if not $port }}
  {{- if or .Values.ingress.enabled .Values.tlsRoute.enabled }}{{ $port = ":443" }}
  {{- else if ne .Values.service.type "NodePort" }}{{ $port = printf ":%d" (int .Values.service.port) }}
  {{- end }}
{{- end }}
{{- if and $host $port }}{{ contains ":" $host | ternary (printf "[%s]" $host) $host }}{{ $port }}{{ end }}
{{- end }}

{{- /* Both containers read this. It leaves out the replica count, so that scaling restarts no pod. */}}
{{- define "nacelle.config" -}}
{{- toYaml (merge (dict
  "endpoint" (include "nacelle.endpoint" .)
  "san" .Values.sans
  "storageQuota" .Values.storage.quota
  "listen" ":6443"
  "monitorListen" ":8080"
  "shutdownDelay" "5s"
  "apiserverArg" .Values.extraArgs.apiserver
  "controllerManagerArg" .Values.extraArgs.controllerManager
  "schedulerArg" .Values.extraArgs.scheduler
  "etcdArg" .Values.extraArgs.etcd
) .Values.cluster) }}
{{- end }}

{{- define "nacelle.env" -}}
- name: POD_NAME
  valueFrom:
    fieldRef: {fieldPath: metadata.name}
- {name: NACELLE_REPLICA_HOST, value: "$(POD_NAME).{{ .Release.Name }}-peers.{{ .Release.Namespace }}.svc"}
- {name: NACELLE_CONFIG, value: /etc/nacelle/nacelle.yaml}
- {name: NACELLE_DATA_DIR, value: /var/lib/nacelle}
- {name: NACELLE_RUN_DIR, value: /run/nacelle}
{{- end }}

{{- define "nacelle.container" -}}
image: {{ .Values.image | quote }}
imagePullPolicy: {{ .Values.imagePullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}
