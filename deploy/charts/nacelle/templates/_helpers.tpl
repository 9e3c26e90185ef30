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

{{- /* Takes a list of maps, of which later ones win. Unlike merge, it takes a null map and keeps an empty value. */}}
{{- define "nacelle.overlay" -}}
{{- $all := dict }}
{{- range . }}{{ range $key, $value := . }}{{ $_ := set $all $key $value }}{{ end }}{{ end }}
{{- toJson $all }}
{{- end }}

{{- /* Takes a container's resources. Kubernetes would read a null amount as zero. */}}
{{- define "nacelle.resources" -}}
{{- $resources := dict }}
{{- range $kind, $amounts := . }}
  {{- $given := dict }}
  {{- range $name, $amount := $amounts }}
    {{- if not (kindIs "invalid" $amount) }}{{ $_ := set $given $name $amount }}{{ end }}
  {{- end }}
  {{- $_ := set $resources $kind $given }}
{{- end }}
{{- toJson $resources }}
{{- end }}

{{- define "nacelle.bareEndpoint" -}}
{{ regexReplaceAll "^https://|/+$" (.Values.endpoint | default "" | trim | lower) "" }}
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
{{- $args := .Values.extraArgs | default dict }}
{{- toYaml (merge (dict
  "endpoint" (include "nacelle.endpoint" .)
  "san" (.Values.sans | default list)
  "storageQuota" (.Values.storage.quota | default "")
  "storageVolumeSize" .Values.storage.size
  "listen" ":6443"
  "monitorListen" ":8080"
  "shutdownDelay" "5s"
  "apiserverArg" ($args.apiserver | default list)
  "controllerManagerArg" ($args.controllerManager | default list)
  "schedulerArg" ($args.scheduler | default list)
  "etcdArg" ($args.etcd | default list)
) (include "nacelle.backupConfig" . | fromJson) .Values.cluster) }}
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

{{- /* Prometheus' job label. A Service's name, the default, is the same for namesakes in two namespaces. */}}
{{- define "nacelle.job" -}}
nacelle/{{ .Release.Namespace }}/{{ .Release.Name }}
{{- end }}

{{- /* Takes $, and adds the labels by which a Prometheus selects its objects. */}}
{{- define "nacelle.monitoringMetadata" -}}
name: {{ .Release.Name | quote }}
namespace: {{ .Release.Namespace | quote }}
labels: {{ include "nacelle.overlay" (list .Values.monitoring.labels (include "nacelle.labels" . | fromYaml)) }}
{{- end }}

{{- /* Takes a duration such as 365d or 1h30m. */}}
{{- define "nacelle.seconds" -}}
{{- $units := dict "ms" 0.001 "s" 1 "m" 60 "h" 3600 "d" 86400 }}
{{- $seconds := 0 }}
{{- range regexFindAll "[0-9.]+[a-z]+" . -1 }}
  {{- $seconds = addf $seconds (mulf (regexFind "[0-9.]+" .) (get $units (regexFind "[a-z]+" .))) }}
{{- end }}
{{- int64 $seconds }}
{{- end }}
