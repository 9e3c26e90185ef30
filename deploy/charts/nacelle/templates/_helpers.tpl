{{- /* nacelle.selector is the labels that select the tenant's pods. They must never change, because the
  StatefulSet's selector, its volumes and the identity Secret have them. */}}
{{- define "nacelle.selector" -}}
app.kubernetes.io/name: nacelle
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "nacelle.labels" -}}
{{ include "nacelle.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service | quote }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | quote }}
{{- end }}

{{- /* nacelle.metadata is the name, namespace and labels of an object. It takes (list $ SUFFIX), and appends
  SUFFIX to the release's name. */}}
{{- define "nacelle.metadata" -}}
{{- $ := first . -}}
name: {{ print $.Release.Name (last .) | quote }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "nacelle.labels" $ | nindent 2 }}
{{- end }}

{{- /* nacelle.overlay merges a list of maps into JSON, and later maps win. Unlike Sprig's merge, it accepts a null
  map and keeps empty values. */}}
{{- define "nacelle.overlay" -}}
{{- $all := dict }}
{{- range . }}{{ range $key, $value := . }}{{ $_ := set $all $key $value }}{{ end }}{{ end }}
{{- toJson $all }}
{{- end }}

{{- /* nacelle.resources takes a container's resources, and returns them as JSON without null amounts. Kubernetes
  would read those as zero. */}}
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

{{- /* nacelle.bareEndpoint is the endpoint in lower case, without https:// or a trailing slash. */}}
{{- define "nacelle.bareEndpoint" -}}
{{ regexReplaceAll "^https://|/+$" (.Values.endpoint | default "" | trim | lower) "" }}
{{- end }}

{{- /* nacelle.givenPort is the endpoint's port with its colon. It is empty if the endpoint has no port. */}}
{{- define "nacelle.givenPort" -}}
{{- $endpoint := include "nacelle.bareEndpoint" . }}
{{- if regexMatch "^(\\[.*\\]|[^:]*):[0-9]+$" $endpoint }}{{ regexFind ":[0-9]+$" $endpoint }}{{ end }}
{{- end }}

{{- /* nacelle.host is the endpoint's DNS name or IP address, without brackets or port. */}}
{{- define "nacelle.host" -}}
{{ include "nacelle.bareEndpoint" . | trimSuffix (include "nacelle.givenPort" .) | trimAll "[]" | trimSuffix "." }}
{{- end }}

{{- /* nacelle.endpoint is the endpoint as HOST:PORT. It is empty if the sidecar has to read the host or the port
  from the Service. */}}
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

{{- /* nacelle.config is the configuration file that both containers read. It leaves out the number of replicas, so
  that scaling replaces no pod. */}}
{{- define "nacelle.config" -}}
{{- $args := .Values.extraArgs | default dict }}
{{- /* Add no key here that the first release lacks; see nacelle.settingsEnv. */}}
{{- $cluster := omit .Values.cluster "serviceAccountKeyType" "tuning" "workerUpgrades" "workerMaxUnavailable" }}
{{- $cluster = omit $cluster "metricsServer" "localStorage" "nodeLoadBalancer" "networkPolicy" }}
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
) (include "nacelle.backupConfig" . | fromJson) $cluster) }}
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

{{- /* nacelle.settingsEnv is the environment variables for the settings that older images lack. They can't be in the
  configuration file: a pod that has not been replaced yet reads the new file if it restarts, and refuses a key that it
  doesn't know. A setting is left out while it has its default, because any change replaces the pods.
  It takes (list $ EXTRA_ENV), and leaves out the variables that EXTRA_ENV sets. */}}
{{- define "nacelle.settingsEnv" -}}
{{- $values := (first .).Values }}
{{- $cluster := $values.cluster }}
{{- $env := dict }}
{{- with $values.kubernetesVersion }}{{ $_ := set $env "NACELLE_KUBERNETES_VERSION" . }}{{ end }}
{{- with $cluster.serviceAccountKeyType }}{{ $_ := set $env "NACELLE_SERVICE_ACCOUNT_KEY_TYPE" . }}{{ end }}
{{- if eq (toString $cluster.tuning) "false" }}{{ $_ := set $env "NACELLE_TUNING" "false" }}{{ end }}
{{- if kindIs "bool" $cluster.networkPolicy }}{{ $_ := set $env "NACELLE_NETWORK_POLICY" (toString $cluster.networkPolicy) }}{{ end }}
{{- if $cluster.metricsServer }}{{ $_ := set $env "NACELLE_METRICS_SERVER" "true" }}{{ end }}
{{- if $cluster.localStorage }}{{ $_ := set $env "NACELLE_LOCAL_STORAGE" "true" }}{{ end }}
{{- if $cluster.nodeLoadBalancer }}{{ $_ := set $env "NACELLE_NODE_LOAD_BALANCER" "true" }}{{ end }}
{{- if ($values.backups).allowRemote }}{{ $_ := set $env "NACELLE_SNAPSHOT_ALLOW_REMOTE" "true" }}{{ end }}
{{- if eq (toString $cluster.workerUpgrades) "auto" }}{{ $_ := set $env "NACELLE_WORKER_UPGRADES" "auto" }}{{ end }}
{{- $atATime := int $cluster.workerMaxUnavailable }}
{{- if gt $atATime 1 }}{{ $_ := set $env "NACELLE_WORKER_MAX_UNAVAILABLE" (toString $atATime) }}{{ end }}
{{- if ($values.manifests).configMaps }}{{ $_ := set $env "NACELLE_MANIFESTS" "/etc/nacelle-manifests" }}{{ end }}
{{- range last . }}{{ $env = omit $env (toString .name) }}{{ end }}
{{- range $name, $value := $env }}
- {name: {{ $name }}, value: {{ toJson $value }}}
{{- end }}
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

{{- /* nacelle.job is the tenant's job label in Prometheus. The default would be the Service's name, which is the
  same for tenants of the same name in different namespaces. */}}
{{- define "nacelle.job" -}}
nacelle/{{ .Release.Namespace }}/{{ .Release.Name }}
{{- end }}

{{- /* nacelle.monitoringMetadata is like nacelle.metadata, with the labels by which a Prometheus selects its
  objects. It takes $. */}}
{{- define "nacelle.monitoringMetadata" -}}
name: {{ .Release.Name | quote }}
namespace: {{ .Release.Namespace | quote }}
labels: {{ include "nacelle.overlay" (list .Values.monitoring.labels (include "nacelle.labels" . | fromYaml)) }}
{{- end }}

{{- /* nacelle.seconds converts a duration such as 365d or 1h30m to seconds. */}}
{{- define "nacelle.seconds" -}}
{{- $units := dict "ms" 0.001 "s" 1 "m" 60 "h" 3600 "d" 86400 }}
{{- $seconds := 0 }}
{{- range regexFindAll "[0-9.]+[a-z]+" . -1 }}
  {{- $seconds = addf $seconds (mulf (regexFind "[0-9.]+" .) (get $units (regexFind "[a-z]+" .))) }}
{{- end }}
{{- int64 $seconds }}
{{- end }}

{{- /* nacelle.mebibytes converts a size such as 8Gi to mebibytes, which may have a fraction. A malformed number
  counts as 0. */}}
{{- define "nacelle.mebibytes" -}}
{{- $units := dict "Mi" 1 "Gi" 1024 "Ti" 1048576 "M" 0.95367431640625 "G" 953.67431640625 "T" 953674.31640625 }}
{{- mulf (regexFind "[0-9.]+" . | float64) (get $units (regexFind "[A-Za-z]+" .)) }}
{{- end }}
