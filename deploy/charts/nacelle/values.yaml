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

# Your own CA, an intermediate included: a Secret with tls.crt and tls.key. A new tenant
# starts with it, and a running one moves to it at the next rotate.ca.
ca:
  secretName: ""

# Raise a number to rotate that credential once. No pod is replaced. See docs/rotation.md.
rotate:
  certs: 0
  ca: 0
  etcdCA: 0 # restarts each replica in turn
  serviceAccountKey: 0
  encryptionKey: 0
  admin: 0
  # These also change a rotation that a number above has begun.
  overlap: 30d # for ca and serviceAccountKey: the time to restart programs that read their CA or token only once
  skipNodes: [] # go on without these nodes, which must then join again
  skipPods: false # drop the service-account key before pods' tokens have been refreshed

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
  quota: "" # the largest that etcd's database may get; empty is a quarter of size

# One replica takes them to its volume, encrypted to the key that `nacelle snapshot key` prints. See docs/backups.md.
backups:
  interval: 6h # 0 takes none
  keep: 28 # on a volume, and in S3
  space: "" # the most that they take of a volume; empty is a quarter of storage.size
  beforeUpgrade: true # each replica takes one before a new version first touches its data
  recipients: [] # more public keys of age to encrypt to
  s3:
    url: "" # s3://BUCKET/PREFIX to copy them to; give each tenant its own
    endpoint: "" # such as https://s3.eu-west-1.amazonaws.com
    region: "" # empty asks the service
    credentialsSecret: "" # with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY

# Start from a backup. Each name is restored once, so this can stay set.
restore:
  from: "" # s3://BUCKET/PATH, reached as backups.s3 says, or a file in the pod of replica 0
  keySecret: "" # with the key `key` or `passphrase`; the tenant's own backups need none
  force: false # set aside the data that the tenant has

# name=value flags for the upstream components, and what they need. See examples/.
extraArgs:
  apiserver: []
  controllerManager: []
  scheduler: []
  etcd: []
extraVolumes: []
extraVolumeMounts: [] # of the server container, and of a restore
extraEnv: [] # of the server container, and of a restore

# Go's memory limit follows each container's. The requests fit a small cluster; see docs/performance.md.
resources:
  server:
    requests: {cpu: 50m, memory: 160Mi}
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
