# A release of this chart is one tenant: a Kubernetes control plane that runs as pods in a hosting cluster.
# NAME below is the name of the release.

# Sets the number of control plane pods. Use 1, or 3 to survive the loss of one. You can change it while the tenant
# runs. 0 stops the tenant and keeps its data.
replicas: 1

# Names the Nacelle image. Build it with `make image`, and push it to a registry that the hosting cluster can pull from.
image: nacelle:latest
# Sets the pull policy of the image: Always, IfNotPresent or Never.
imagePullPolicy: IfNotPresent
# Lists the names of the Secrets to pull the image with.
imagePullSecrets: []

# Sets the minor version of Kubernetes to serve, in quotes, such as "1.36". It may be up to three behind the image's. The
# tenant remembers it. It rises by one at a time, and never falls. If it was never set, it follows the image.
kubernetesVersion: ""

# Sets the address, as HOST or HOST:PORT, at which workers and users reach the API. If you leave out the port, it is
# 443 with an Ingress or TLSRoute, the node port with a NodePort Service, and service.port otherwise. With a
# LoadBalancer Service you can leave this empty, and the load balancer's address is used.
endpoint: ""
# Lists more DNS names or IP addresses for the API's certificate.
sans: []

# These values configure the Service in front of the API.
service:
  # Sets the type of the Service: ClusterIP, NodePort or LoadBalancer.
  type: ClusterIP
  # Sets the port of the Service. On k3s, choose another port for a LoadBalancer: k3s opens the port on every node,
  # where the hosting cluster's own API already uses 6443.
  port: 6443
  # Sets the node port of a NodePort or LoadBalancer Service. With 0, the hosting cluster chooses one.
  nodePort: 0
  # Adds annotations to the Service.
  annotations: {}
  # Selects the load balancer implementation of a LoadBalancer Service.
  loadBalancerClass: ""
  # Lists the CIDRs from which a LoadBalancer Service accepts clients. An empty list allows all.
  loadBalancerSourceRanges: []

# An Ingress with TLS passthrough routes by the endpoint's DNS name, so that many tenants can share one address and port.
ingress:
  # Creates the Ingress. It requires endpoint to be a DNS name.
  enabled: false
  # Names the IngressClass. With a name that starts with openshift-, the Ingress becomes a passthrough Route.
  className: ""
  # Adds annotations to the Ingress. The chart already sets those that turn on passthrough in HAProxy. With Traefik, use tlsRoute.
  annotations: {}

# A TLSRoute of the Gateway API is an alternative to the Ingress.
tlsRoute:
  # Creates the TLSRoute. It requires endpoint to be a DNS name.
  enabled: false
  # Sets the API version of the TLSRoute. Older releases of the Gateway API serve only v1alpha2 or v1alpha3.
  apiVersion: gateway.networking.k8s.io/v1
  # Lists the Gateways to attach the route to. Each needs a TLS listener in Passthrough mode.
  parentRefs: []

join:
  # Creates the Secret NAME-join, which holds a command that joins a worker.
  publish: false
  # Sets the lifetime of the token in that command. The token is replaced after half of this time.
  ttl: 24h

ca:
  # Names a Secret with tls.crt and tls.key that holds your own CA, which may be an intermediate. A new tenant starts
  # with this CA. A running tenant switches to it when you next raise rotate.ca.
  secretName: ""

# Raise one of these numbers to rotate that credential once. No pod is replaced. See docs/guides/rotation.md.
rotate:
  # Raise this number to issue the control plane's own certificates again.
  certs: 0
  # Raise this number to replace the cluster's CA and the front-proxy CA.
  ca: 0
  # Raise this number to replace etcd's CA. The replicas restart one after another.
  etcdCA: 0
  # Raise this number to replace the key that signs service account tokens.
  serviceAccountKey: 0
  # Raise this number to replace the key that encrypts Secrets. Every Secret is rewritten.
  encryptionKey: 0
  # Raise this number to replace the admin's kubeconfig. All copies of the old one stop working.
  admin: 0
  # Sets how long the old CA or service account key stays trusted. Use that time to restart programs that read their CA
  # or token only once. A change also applies to a rotation that one of these numbers has already started.
  overlap: 30d
  # Lists nodes that a rotation does not wait for. They must join again afterwards. A change also applies to a rotation
  # that one of these numbers has already started.
  skipNodes: []
  # Removes the old service account key without waiting for pods to get new tokens. A change also applies to a rotation
  # that one of these numbers has already started.
  skipPods: false

# These values are settings of the tenant's own cluster, as in `nacelle server --help`. Its address ranges may overlap
# those of the hosting cluster.
cluster:
  # Lists the ranges of Service addresses, one for each IP family. They can't change after the first install.
  serviceCIDR: [10.96.0.0/12]
  # Lists the ranges of pod addresses, one for each IP family. After the first install they can only be widened.
  podCIDR: [10.244.0.0/16]
  # Sets the DNS domain of Services.
  clusterDomain: cluster.local
  # Sets how long certificates are valid. They are renewed when a third of this time is left.
  certLifetime: 365d
  # Sets the type of the key that signs service account tokens: ecdsa or rsa. If it is empty, a new tenant uses ecdsa.
  # A running tenant switches to this type when you next raise rotate.serviceAccountKey.
  serviceAccountKeyType: ""
  # Makes the API server reach nodes, pods and Services through the tunnels that the nodes' agents open. With false, it
  # dials them directly.
  tunnel: true
  # Lists destinations, each a HOST, HOST:PORT or CIDR, that the API server dials without the tunnel.
  dialDirectly: []
  # Gives pods a VXLAN network. Set it to false to install your own CNI plugin.
  podNetwork: true
  # Enforces NetworkPolicy in the tenant's pod network: true or false. With null it is on, except in a tenant that is older
  # than this value. It needs podNetwork.
  networkPolicy: null
  # Runs kube-proxy on every node.
  kubeProxy: true
  # Runs CoreDNS as the cluster's DNS.
  dns: true
  # Runs metrics-server in the cluster, for `kubectl top` and autoscalers.
  metricsServer: false
  # Offers a default StorageClass of volumes on the nodes' own disks.
  localStorage: false
  # Serves LoadBalancer Services on the nodes' addresses.
  nodeLoadBalancer: false
  # Names a registry from which the nodes pull all the images that Nacelle runs on them.
  imageMirror: ""
  # Names the Nacelle image for the DaemonSet that runs the agent on nodes that kubeadm joins. If it is empty, there is
  # no such DaemonSet.
  agentImage: ""
  # Names a Secret in the tenant's kube-system namespace to pull agentImage with.
  agentImagePullSecret: ""
  # Sets how the workers that `nacelle join` joined get the server's binary. With manual, you run `nacelle upgrade nodes`.
  # With auto, they follow each upgrade of the server, and are drained for a new minor version of Kubernetes.
  workerUpgrades: manual
  # Sets how many workers are upgraded at a time when workerUpgrades is auto, from 1 to 100.
  workerMaxUnavailable: 1
  # Uses the speed-ups that depend on Kubernetes' internals. With false, the server runs with --tuning=false, and uses
  # upstream's own code in their place.
  tuning: true
  # Sets how much the server and the sidecar log, from 0 to 5.
  verbosity: 0

# The tenant keeps your own YAML and JSON files applied, and deletes the objects that leave them. See
# docs/guides/own-add-ons.md.
manifests:
  # Lists ConfigMaps in the release's namespace. Each of their keys that ends in .yaml, .yml or .json is such a file.
  # Whoever can edit one of them can do anything in the tenant. A change to this list replaces the pods.
  configMaps: []

# Each replica has one PersistentVolumeClaim. Uninstalling the chart keeps the claims.
storage:
  # Sets the size of each volume. Raising it grows the volumes in place, if their StorageClass allows that. They can't
  # shrink. See docs/guides/growing-volumes.md.
  size: 8Gi
  # Repeats the size that the release was installed with, when you raise storage.size. Only Argo CD and other tools that
  # use `helm template` need it, because they don't let the chart read that size from the cluster.
  initialSize: ""
  # Names the StorageClass. If it is empty, the default class is used. Kubernetes does not let an upgrade of the release
  # change it.
  className: ""
  # Limits the size of etcd's database. If it is empty, the limit is a quarter of storage.size, from 64Mi to 8Gi.
  quota: ""

# One replica writes scheduled backups to its volume. They are encrypted, and `nacelle snapshot key` prints the key that
# decrypts them. See docs/guides/backups.md.
backups:
  # Sets the time between scheduled backups. 0 turns them off.
  interval: 6h
  # Sets how often a CronJob verifies the newest scheduled backup, by running a copy of it: 1d, 7d, or minutes or hours that
  # divide an hour or a day, such as 6h. 0 turns that off. Its pod has the resources of the server container.
  verifyInterval: 1d
  # Sets how many scheduled backups are kept, both on a volume and in S3.
  keep: 28
  # Limits the total size of the backups on a volume. If it is empty, the limit is a quarter of storage.size.
  space: ""
  # Makes each replica take a backup before a new version of Nacelle first opens its data.
  beforeUpgrade: true
  # Lets the tenant's admin save a backup with `nacelle snapshot save --kubeconfig`. That gives the admin the tenant's CAs
  # and keys, including the key of a CA from ca.secretName.
  allowRemote: false
  # Lists more age public keys to encrypt backups to. The private key of any of them can decrypt a backup.
  recipients: []
  s3:
    # Copies scheduled backups to this location, given as s3://BUCKET/PREFIX. Give each tenant its own prefix.
    url: ""
    # Sets the URL of the S3 service, such as https://s3.eu-west-1.amazonaws.com. It is required with any s3:// URL.
    endpoint: ""
    # Sets the bucket's region. If it is empty, the region comes from an AWS endpoint's name, from AWS_REGION, or from
    # the service.
    region: ""
    # Names a Secret with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Leave it empty if the pods get a role
    # through serviceAccount.annotations.
    credentialsSecret: ""

restore:
  # Starts the tenant from this backup: s3://BUCKET/PATH, which is read with the settings in backups.s3, or the path of
  # a file in the pod of replica 0. A backup of the same name is restored only once, so you can leave this set.
  from: ""
  # Names a Secret whose entry `key` or `passphrase` decrypts the backup. The tenant's own backups need none.
  keySecret: ""
  # Restores the backup even if the tenant has data. That data is set aside.
  force: false

# These lists pass flags to the upstream components, each as name=value. The chart's examples/ folder shows how to mount
# the files that a flag names.
extraArgs:
  # Lists more flags for kube-apiserver, each as name=value.
  apiserver: []
  # Lists more flags for kube-controller-manager, each as name=value.
  controllerManager: []
  # Lists more flags for kube-scheduler, each as name=value.
  scheduler: []
  # Lists more flags for etcd, each as name=value.
  etcd: []
# Adds volumes to the pods.
extraVolumes: []
# Adds volume mounts to the server container and to the restore container.
extraVolumeMounts: []
# Adds environment variables to the server container and to the restore container.
extraEnv: []

# Each container sets Go's memory limit to 90% of its own memory limit. The default requests fit a small cluster; see
# docs/concepts/performance.md.
resources:
  # Sets the requests and limits of the server container and of the restore container.
  server:
    requests: {cpu: 50m, memory: 256Mi}
    limits: {memory: 1Gi}
  # Sets the requests and limits of the sidecar container.
  sidecar:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 192Mi}

# Sets the user ID that the pods run as. Any user but root works. Where the platform assigns IDs, set this, runAsGroup
# and fsGroup to null.
runAsUser: 65532
# Sets the group ID that the pods run as. Set it to null where the platform assigns one.
runAsGroup: 65532
# Sets the group ID that owns the volumes. Set it to null where the platform assigns one.
fsGroup: 65532

serviceAccount:
  # Adds annotations to the pods' service account, such as eks.amazonaws.com/role-arn to reach S3 without keys. A change
  # replaces the pods.
  annotations: {}

# Adds labels to the pods.
podLabels: {}
# Adds annotations to the pods.
podAnnotations: {}
# Names the PriorityClass of the pods.
priorityClassName: ""
# Restricts the pods to nodes with these labels.
nodeSelector: {}
# Lists the taints that the pods tolerate.
tolerations: []
# Sets the affinity rules of the pods.
affinity: {}
# Sets how the pods are spread. If the list is empty, they are spread over nodes and zones where possible.
topologySpreadConstraints: []

networkPolicy:
  # Creates a NetworkPolicy that lets only the tenant's own pods reach etcd and the port that replicas use among
  # themselves.
  enabled: true
  # Lists the NetworkPolicy peers that may reach the API's port. An empty list allows everyone.
  apiFrom: []
  # Lists the NetworkPolicy peers that may reach the metrics port. The default allows every pod of the hosting cluster.
  # An empty list allows no one.
  metricsFrom: [{namespaceSelector: {}}]

monitoring:
  # Creates a ServiceMonitor for the Prometheus Operator.
  serviceMonitor: false
  # Creates a PrometheusRule with alerts for the tenant.
  alertRules: false
  # Creates a ConfigMap with a dashboard, for Grafana's dashboard sidecar to load.
  dashboard: false
  # Adds labels to the ServiceMonitor and the PrometheusRule, so that your Prometheus selects them.
  labels: {}
