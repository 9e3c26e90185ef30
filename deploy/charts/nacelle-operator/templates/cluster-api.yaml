# The kubeadm bootstrap provider reads the control plane's version for every join, and its own role covers only its own kind.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nacelle-control-plane-reader
  labels: {{ include "operator.labels" . }}
rules:
  - {apiGroups: [controlplane.cluster.x-k8s.io], resources: [nacellecontrolplanes], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nacelle-kubeadm-bootstrap
  labels: {{ include "operator.labels" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nacelle-control-plane-reader}
subjects:
  # As a user, because clusterctl moves every service account that a provider names into the provider's namespace.
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: {{ printf "system:serviceaccount:%s:%s" .Values.kubeadmBootstrap.namespace .Values.kubeadmBootstrap.serviceAccount | quote }}
