# 1, or 3 to survive the loss of one. Change it while the tenant runs. 0 stops the tenant and keeps its data.
replicas: 1

# Build it with `make image`, and put it where the hosting cluster can pull it.
image: nacelle:latest
imagePullPolicy: IfNotPresent
imagePullSecrets: [] # names

# HOST or HOST:PORT at which workers and users reach the API. Without a port it is the
# NodePort, 443 for an Ingress or TLSRoute, or else service.port. A LoadBalancer needs no endpoint.
endpoint: ""
# More names or addresses for the API's certificate.
sans: []

service:
  type: ClusterIP # or NodePort, LoadBalancer
  port: 6443
  nodePort: 0 # 0 lets the hosting cluster choose
  annotations: {}
  loadBalancerClass: ""
  loadBalancerSourceRanges: []

# TLS passthrough for the endpoint's host name, so that many tenants share one address and port.
ingress:
  enabled: false
  className: ""
  annotations: {} # added to those for ingress-nginx and HAProxy
tlsRoute:
  enabled: false
  apiVersion: gateway.networking.k8s.io/v1 # an older Gateway API serves only v1alpha2 or v1alpha3
  parentRefs: []

# Keep a join command in the Secret NAME-join. Its token is replaced halfway through its life.
join:
  publish: false
  ttl: 24h

# The tenant cluster's own settings, as in `nacelle server --help`. Its ranges may overlap the hosting cluster's.
cluster:
  serviceCIDR: [10.96.0.0/12] # fixed at the first install
  podCIDR: [10.244.0.0/16] # can only be widened
  clusterDomain: cluster.local
  certLifetime: 365d
  tunnel: true
  dialDirectly: []
  podNetwork: true
  kubeProxy: true
  dns: true
  imageMirror: ""
  agentImage: "" # for nodes that kubeadm joins
  agentImagePullSecret: ""
  verbosity: 0

# One volume a replica. Uninstalling keeps them. Kubernetes can't change size or className by an upgrade.
storage:
  size: 8Gi
  className: "" # empty is the default class
  quota: 2Gi # the largest that etcd's database may get

# name=value flags for the upstream components, and what they need. See examples/.
extraArgs:
  apiserver: []
  controllerManager: []
  scheduler: []
  etcd: []
extraVolumes: []
extraVolumeMounts: [] # of the server container
extraEnv: [] # of the server container

# Go's memory limit follows each container's.
resources:
  server:
    requests: {cpu: 100m, memory: 320Mi}
    limits: {memory: 1Gi}
  sidecar:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 192Mi}

# Any user will do. Set all three to null where the platform assigns them.
runAsUser: 65532
runAsGroup: 65532
fsGroup: 65532

podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# Empty spreads the replicas over nodes and zones where it can.
topologySpreadConstraints: []

# Only the tenant's own pods reach etcd. These lists of peers narrow the other two ports.
networkPolicy:
  enabled: true
  apiFrom: [] # empty is everyone
  metricsFrom: [{namespaceSelector: {}}] # any pod of the hosting cluster; empty is no one

# For the Prometheus Operator, and for Grafana's dashboard sidecar.
monitoring:
  serviceMonitor: false
  alertRules: false
  dashboard: false
  labels: {} # for the ServiceMonitor and the rules, so that a Prometheus selects them
