# Build it with `make image`. It is also the image of tenants that ask for its Kubernetes version.
image: nacelle:latest
imagePullPolicy: IfNotPresent
imagePullSecrets: [] # names

# The images of other Kubernetes versions, such as {v1.37.1: registry.example.com/nacelle:old}.
tenantImages: {}

# Which Host control planes are honoured, such as [{namespace: platform, clusterRole: cluster-admin}].
# Whoever can read Secrets in that namespace then has that role in this cluster.
allowHost: []

# The namespaces that a NacelleMove may move. Whoever can make one there gets the variables in clusterctl.configSecret.
allowMove: []
# How a move installs Cluster API's providers in its target. By default they come from their public repositories.
clusterctl:
  # A Secret beside the operator, whose key clusterctl.yaml is clusterctl's configuration.
  configSecret: ""
  # Mounted at /repository, for the providers' URLs to name. Such as {persistentVolumeClaim: {claimName: providers}}.
  repositoryVolume: {}

# More RBAC rules for the operator, for the kinds that hooks make in this cluster, or that a move takes from it.
extraRules: []

# The service account of Cluster API's kubeadm bootstrap provider, which must read control planes.
kubeadmBootstrap:
  namespace: capi-kubeadm-bootstrap-system
  serviceAccount: capi-kubeadm-bootstrap-manager

# How often each control plane is probed.
probeInterval: 30s
# The age at which the token of a Host or External control plane is replaced. It lasts four times as long.
tokenRenewal: 7d
verbosity: 0

# One works, and any others stand by.
replicas: 1
resources:
  requests: {cpu: 20m, memory: 64Mi}
  limits: {memory: 256Mi}
# Set it to null where the platform assigns one.
runAsUser: 65532
podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
