apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "nacelle.metadata" (list . "") | nindent 2 }}
  {{- with (.Values.serviceAccount).annotations }}
  annotations: {{ toJson . }}
  {{- end }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "nacelle.metadata" (list . "") | nindent 2 }}
rules:
  # Together with resourceNames, create allows only a server-side apply of that name.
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
  {{- /* The operator grants the next rule only for volumes that grow. Its role in a hosting cluster may be that of an
    earlier version, which lacks that permission, and so can't grant it. */}}
  {{- if or (eq .Release.Service "Helm") (include "nacelle.grownSize" .) }}
  # The sidecar grows its volume's claim, and annotates it so that Argo CD doesn't delete it with the application.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    resourceNames:
      {{- range until 7 }}
      - data-{{ $.Release.Name }}-{{ . }}
      {{- end }}
    verbs: [get, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "nacelle.metadata" (list . "") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name | quote }}, namespace: {{ .Release.Namespace | quote }}}
