{{- /* A cluster has only one operator, so these labels and the objects' names don't depend on the release's name. */}}
{{- define "nacelle-operator.labels" -}}
{app.kubernetes.io/name: nacelle-operator}
{{- end }}

{{- define "nacelle-operator.monitoringMetadata" -}}
name: nacelle-operator
namespace: {{ .Release.Namespace | quote }}
labels: {{ merge (include "nacelle-operator.labels" . | fromYaml) (.Values.monitoring.labels | default dict) | toJson }}
{{- end }}

{{- define "nacelle-operator.account" -}}
{kind: ServiceAccount, name: nacelle-operator, namespace: {{ .Release.Namespace | quote }}}
{{- end }}

{{- define "nacelle-operator.hostingRules" -}}
{{- $all := "[get, list, watch, create, update, patch, delete]" -}}
# These rules cover the tenant chart's objects, and the workloads that NacelleHooks create.
- {apiGroups: [""], resources: [configmaps, secrets, serviceaccounts, services], verbs: {{ $all }}}
- {apiGroups: [apps], resources: [deployments, statefulsets], verbs: {{ $all }}}
- {apiGroups: [batch], resources: [cronjobs, jobs], verbs: {{ $all }}}
- {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: {{ $all }}}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: {{ $all }}}
- {apiGroups: [networking.k8s.io], resources: [ingresses, networkpolicies], verbs: {{ $all }}}
- {apiGroups: [gateway.networking.k8s.io], resources: [tlsroutes], verbs: {{ $all }}}
- {apiGroups: [monitoring.coreos.com], resources: [prometheusrules, servicemonitors], verbs: {{ $all }}}
- {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, patch, delete]}
# The operator creates pods only as a dry run, to check that Pod Security admission allows them.
- {apiGroups: [""], resources: [pods], verbs: [list, create]}
# When a NacelleRollout takes a tenant back, it deletes the new pods that are not ready.
- {apiGroups: [""], resources: [pods], verbs: [delete]}
{{- range .Values.extraRules }}
- {{ toJson . }}
{{- end }}
{{- end }}
