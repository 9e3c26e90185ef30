{{- $all := "[get, list, watch, create, update, patch, delete]" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nacelle-operator
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "nacelle-operator.labels" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nacelle-operator
  labels: {{ include "nacelle-operator.labels" . }}
rules:
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [nacellecontrolplanes, nacellecontrolplanes/status, nacellemoves, nacellemoves/status]
    verbs: [get, list, watch, patch]
  - {apiGroups: [controlplane.cluster.x-k8s.io], resources: [nacellehooks], verbs: [get, list, watch]}
  - {apiGroups: [controlplane.cluster.x-k8s.io], resources: [nacellerollouts], verbs: [get, list, watch]}
  - {apiGroups: [controlplane.cluster.x-k8s.io], resources: [nacellerollouts/status], verbs: [patch]}
  - {apiGroups: [cluster.x-k8s.io], resources: [clusters], verbs: [get, list, watch]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
  # The operator may read a control plane's endpoint from the Cluster's infrastructure cluster.
  - {apiGroups: [infrastructure.cluster.x-k8s.io], resources: ["*"], verbs: [get]}
  {{- include "nacelle-operator.hostingRules" . | nindent 2 }}
  # These rules are for Host control planes. The operator can always remove a binding that is no longer allowed, but it
  # can bind only the roles in allowHost.
  - {apiGroups: [""], resources: [namespaces], verbs: {{ $all }}}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterrolebindings], verbs: {{ $all }}}
  {{- range .Values.allowHost }}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [{{ quote .clusterRole }}], verbs: [bind]}
  {{- end }}
  {{- if .Values.allowHost }}
  - {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [control-plane], verbs: [create]}
  {{- end }}
  # A NacelleMove that is done keeps reporting whether Metal3's objects remain, also once allowMove is cleared.
  - {apiGroups: [metal3.io], resources: [baremetalhosts, hardwaredata], verbs: [list]}
  - {apiGroups: [ipam.metal3.io], resources: [ippools, ipclaims, ipaddresses], verbs: [list]}
  {{- if .Values.allowMove }}
  # A NacelleMove lists the CRDs and the providers, and pauses and deletes the objects that it copies.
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
# A NacelleMove grants this role in its namespace to the target's operator, which then manages the pods that stay here.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nacelle-hosting
  labels: {{ include "nacelle-operator.labels" . }}
rules:
  {{- include "nacelle-operator.hostingRules" . | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nacelle-operator
  labels: {{ include "nacelle-operator.labels" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nacelle-operator}
subjects: [{{ include "nacelle-operator.account" . }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nacelle-operator-lease
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "nacelle-operator.labels" . }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
  # The operator reads its own pod to learn its image.
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nacelle-operator-lease
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "nacelle-operator.labels" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nacelle-operator-lease}
subjects: [{{ include "nacelle-operator.account" . }}]
