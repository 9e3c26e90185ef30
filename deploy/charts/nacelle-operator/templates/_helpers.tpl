{{- /* A cluster has one operator, so names don't depend on the release's. */}}
{{- define "operator.labels" -}}
{app.kubernetes.io/name: nacelle-operator}
{{- end }}

{{- define "operator.account" -}}
{kind: ServiceAccount, name: nacelle-operator, namespace: {{ .Release.Namespace | quote }}}
{{- end }}

{{- define "operator.hostingRules" -}}
{{- $all := "[get, list, watch, create, update, patch, delete]" -}}
# The tenant chart's objects, and the controllers of hooks.
- {apiGroups: [""], resources: [configmaps, secrets, serviceaccounts, services], verbs: {{ $all }}}
- {apiGroups: [apps], resources: [deployments, statefulsets], verbs: {{ $all }}}
- {apiGroups: [batch], resources: [cronjobs, jobs], verbs: {{ $all }}}
- {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: {{ $all }}}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: {{ $all }}}
- {apiGroups: [networking.k8s.io], resources: [ingresses, networkpolicies], verbs: {{ $all }}}
- {apiGroups: [gateway.networking.k8s.io], resources: [tlsroutes], verbs: {{ $all }}}
- {apiGroups: [monitoring.coreos.com], resources: [prometheusrules, servicemonitors], verbs: {{ $all }}}
- {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [list, delete]}
# Pods are created only as a dry run, to ask Pod Security.
- {apiGroups: [""], resources: [pods], verbs: [list, create]}
{{- range .Values.extraRules }}
- {{ toJson . }}
{{- end }}
{{- end }}
