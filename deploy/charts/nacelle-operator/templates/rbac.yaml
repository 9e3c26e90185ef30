{{- $all := "[get, list, watch, create, update, patch, delete]" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nacelle-operator
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "operator.labels" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nacelle-operator
  labels: {{ include "operator.labels" . }}
rules:
  - {apiGroups: [controlplane.cluster.x-k8s.io], resources: [nacellecontrolplanes, nacellecontrolplanes/status], verbs: [get, list, watch, patch]}
  - {apiGroups: [controlplane.cluster.x-k8s.io], resources: [nacellehooks], verbs: [get, list, watch]}
  - {apiGroups: [cluster.x-k8s.io], resources: [clusters], verbs: [get, list, watch]}
  # An infrastructure cluster may hold the endpoint.
  - {apiGroups: [infrastructure.cluster.x-k8s.io], resources: ["*"], verbs: [get]}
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
  # Host control planes. It can end a grant that is no longer allowed, but bind only the allowed roles.
  - {apiGroups: [""], resources: [namespaces], verbs: {{ $all }}}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterrolebindings], verbs: {{ $all }}}
  {{- range .Values.allowHost }}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [{{ quote .clusterRole }}], verbs: [bind]}
  {{- end }}
  {{- if .Values.allowHost }}
  - {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [control-plane], verbs: [create]}
  {{- end }}
  {{- range .Values.extraRules }}
  - {{ toJson . }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nacelle-operator
  labels: {{ include "operator.labels" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nacelle-operator}
subjects: [{{ include "operator.account" . }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nacelle-operator-lease
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "operator.labels" . }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nacelle-operator-lease
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "operator.labels" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nacelle-operator-lease}
subjects: [{{ include "operator.account" . }}]
