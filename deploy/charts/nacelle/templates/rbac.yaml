apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "nacelle.metadata" (list . "") | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "nacelle.metadata" (list . "") | nindent 2 }}
rules:
  # With a name, create is granted only to a server-side apply.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ .Release.Name }}-identity]
    verbs: [get, list, watch, create, patch, update]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ .Release.Name }}-kubeconfig, {{ .Release.Name }}-join]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [services]
    resourceNames: [{{ .Release.Name | quote }}]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [statefulsets]
    resourceNames: [{{ .Release.Name | quote }}]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "nacelle.metadata" (list . "") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name | quote }}, namespace: {{ .Release.Namespace | quote }}}
