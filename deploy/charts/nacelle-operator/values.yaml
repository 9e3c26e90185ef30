# Names the Nacelle image. Build it with `make image`. The operator runs this image, and so does each tenant that asks
# for the Kubernetes version in it.
image: nacelle:latest
# Sets the pull policy of the operator's image: Always, IfNotPresent or Never.
imagePullPolicy: IfNotPresent
# Lists the names of the Secrets to pull the operator's image with.
imagePullSecrets: []

# Maps other Kubernetes versions to the images for tenants that ask for them, such as
# {v1.37.1: registry.example.com/nacelle:old}.
tenantImages: {}

# Lists the namespaces that may have a control plane of type Host, each with the ClusterRole that such a control plane
# gets, such as [{namespace: platform, clusterRole: cluster-admin}]. Anyone who can read Secrets in that namespace then
# has that role in this cluster.
allowHost: []

# Lists the namespaces that a NacelleMove may move to another management cluster. Anyone who can create a NacelleMove in
# one of them can obtain the variables in clusterctl.configSecret and the Secrets in imagePullSecrets.
allowMove: []

# Lets the NacelleRollouts of one namespace upgrade the control planes of another, such as [{from: platform, to: team-a}].
# With "*" as to, they may upgrade those of every namespace. A rollout needs no entry for its own namespace.
allowRollout: []

# These values say how a NacelleMove installs Cluster API's providers in its target. By default the providers come from
# their public repositories.
clusterctl:
  # Names a Secret in the operator's namespace whose key clusterctl.yaml holds clusterctl's configuration.
  configSecret: ""
  # Mounts a volume at /repository, so that the providers' URLs in that configuration can name local files. An example
  # is {persistentVolumeClaim: {claimName: providers}}.
  repositoryVolume: {}

# Adds RBAC rules to the operator's ClusterRole. It needs them for other kinds of object that a NacelleHook creates in
# this cluster, or that a NacelleMove moves out of it.
extraRules: []

# Cluster API's kubeadm bootstrap provider must read control planes, so the chart grants that to its service account.
kubeadmBootstrap:
  # Names the namespace of the kubeadm bootstrap provider. The default also covers kubeadm-bootstrap-system, where
  # cluster-api-operator installs the provider.
  namespace: capi-kubeadm-bootstrap-system
  # Names the service account of the kubeadm bootstrap provider.
  serviceAccount: capi-kubeadm-bootstrap-manager

# Sets how often the operator probes each control plane.
probeInterval: 30s
# Sets the age at which the operator replaces its token for a Host or External control plane. A token is valid for four
# times this long.
tokenRenewal: 7d
# Sets how much the operator logs, from 0 to 5.
verbosity: 0

# Sets the number of operator pods. One is elected leader, and the others wait to take over.
replicas: 1
# Sets the requests and limits of the operator's container.
resources:
  requests: {cpu: 20m, memory: 64Mi}
  limits: {memory: 256Mi}
# Sets the user ID that the operator runs as. Set it to null where the platform assigns one.
runAsUser: 65532
# Adds labels to the operator's pods.
podLabels: {}
# Adds annotations to the operator's pods.
podAnnotations: {}
# Names the PriorityClass of the operator's pods.
priorityClassName: ""
# Restricts the operator's pods to nodes with these labels.
nodeSelector: {}
# Lists the taints that the operator's pods tolerate.
tolerations: []
# Sets the affinity rules of the operator's pods.
affinity: {}

# These values set up the monitoring of all control planes. See docs/guides/monitoring.md.
monitoring:
  # Creates a ServiceMonitor for the Prometheus Operator.
  serviceMonitor: false
  # Creates a PrometheusRule with alerts for all control planes and rollouts.
  alertRules: false
  # Creates a ConfigMap with a dashboard of the fleet, for Grafana's dashboard sidecar to load.
  dashboard: false
  # Adds labels to the ServiceMonitor and the PrometheusRule, so that your Prometheus selects them.
  labels: {}
