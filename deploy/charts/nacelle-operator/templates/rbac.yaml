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
  - {apiGroups: [controlplane.cluster.x-k8s.io], resources: [nacellecontrolplanes, nacellecontrolplanes/status, nacellemoves, nacellemoves/status], verbs: [get, list, watch, patch]}
  - {apiGroups: [controlplane.cluster.x-k8s.io], resources: [nacellehooks], verbs: [get, list, watch]}
  - {apiGroups: [cluster.x-k8s.io], resources: [clusters], verbs: [get, list, watch]}
  # An infrastructure cluster may hold the endpoint.
  - {apiGroups: [infrastructure.cluster.x-k8s.io], resources: ["*"], verbs: [get]}
  {{- include "operator.hostingRules" . | nindent 2 }}
  # Host control planes. It can end a grant that is no longer allowed, but bind only the allowed roles.
  - {apiGroups: [""], resources: [namespaces], verbs: {{ $all }}}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterrolebindings], verbs: {{ $all }}}
  {{- range .Values.allowHost }}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [{{ quote .clusterRole }}], verbs: [bind]}
  {{- end }}
  {{- if .Values.allowHost }}
  - {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [control-plane], verbs: [create]}
  {{- end }}
  {{- if .Values.allowMove }}
  # A move finds the kinds and the providers, and pauses and deletes the objects that it has copied.
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list]}
  - {apiGroups: [clusterctl.cluster.x-k8s.io, operator.cluster.x-k8s.io], resources: ["*"], verbs: [list]}
  - apiGroups:
      {{- range list "" "addons." "bootstrap." "controlplane." "infrastructure." "ipam." "runtime." }}
      - {{ . }}cluster.x-k8s.io
      {{- end }}
      - metal3.io
      - ipam.metal3.io
    resources: ["*"]
    verbs: [get, list, patch, delete]
---
# A move binds this in its namespace for the target's operator, which manages the pods that stay.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nacelle-hosting
  labels: {{ include "operator.labels" . }}
rules:
  {{- include "operator.hostingRules" . | nindent 2 }}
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
