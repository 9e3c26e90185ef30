# Written by `make generate` from pkg/apis.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.20.1
    helm.sh/resource-policy: keep
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
    clusterctl.cluster.x-k8s.io: ""
  name: nacellecontrolplanes.controlplane.cluster.x-k8s.io
spec:
  group: controlplane.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: NacelleControlPlane
    listKind: NacelleControlPlaneList
    plural: nacellecontrolplanes
    shortNames:
    - ncp
    singular: nacellecontrolplane
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: Ready
      type: string
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .status.endpoint
      name: Endpoint
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          NacelleControlPlane is a Kubernetes control plane. It is either a set of pods that the operator runs (Hosted), the
          operator's own cluster (Host), or any other existing cluster (External).
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: ControlPlaneSpec is the desired state of a control plane.
            properties:
              addJoinObjects:
                description: Creates the ConfigMaps and RBAC objects that `kubeadm
                  join` needs, if a Host or External cluster lacks them.
                type: boolean
              controlPlaneEndpoint:
                description: |-
                  The address at which workers and users reach the API. If a Cluster refers to this control plane, the operator fills it
                  in. It can't be changed once it is set.
                properties:
                  host:
                    description: A DNS name or an IP address.
                    maxLength: 253
                    pattern: ^[-a-zA-Z0-9.:]+$
                    type: string
                  port:
                    description: The TCP port.
                    format: int32
                    maximum: 65535
                    minimum: 1
                    type: integer
                required:
                - host
                - port
                type: object
              external:
                description: The settings of an External control plane.
                properties:
                  kubeconfigSecret:
                    description: |-
                      An admin kubeconfig for the cluster. The operator uses it to create a credential of its own. After that, you can
                      delete the Secret.
                    properties:
                      key:
                        default: value
                        description: The key that holds the kubeconfig.
                        maxLength: 253
                        type: string
                      name:
                        description: The name of a Secret in this object's namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                required:
                - kubeconfigSecret
                type: object
              hooks:
                description: The NacelleHooks to apply once the API is ready.
                items:
                  properties:
                    name:
                      description: The name of the NacelleHook.
                      maxLength: 58
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    variables:
                      additionalProperties:
                        type: string
                      description: Values for the variables that the hook declares.
                      type: object
                    wait:
                      description: If true, the control plane is not Available until
                        the hook's objects are ready.
                      type: boolean
                  required:
                  - name
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              host:
                description: The settings of a Host control plane.
                properties:
                  clusterRole:
                    description: |-
                      The ClusterRole that the published kubeconfig is bound to. The operator's allowHost setting must allow this role for
                      this namespace.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - clusterRole
                type: object
              hosted:
                description: |-
                  The settings of a Hosted control plane. Except for deletionPolicy, reuseData, platformAssignsUser and upgrade, they
                  are the values of the tenant Helm chart, with the same names and defaults.
                properties:
                  affinity:
                    description: The pods' affinity rules.
                    properties:
                      nodeAffinity:
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                preference:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    matchFields:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                  type: object
                                  x-kubernetes-map-type: atomic
                                weight:
                                  format: int32
                                  type: integer
                              required:
                              - preference
                              - weight
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          requiredDuringSchedulingIgnoredDuringExecution:
                            properties:
                              nodeSelectorTerms:
                                items:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    matchFields:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                  type: object
                                  x-kubernetes-map-type: atomic
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - nodeSelectorTerms
                            type: object
                            x-kubernetes-map-type: atomic
                        type: object
                      podAffinity:
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                podAffinityTerm:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                                x-kubernetes-list-type: atomic
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                          x-kubernetes-list-type: atomic
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    matchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    mismatchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    namespaceSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                                x-kubernetes-list-type: atomic
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                          x-kubernetes-list-type: atomic
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    namespaces:
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          requiredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                labelSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                matchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                mismatchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                namespaceSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                namespaces:
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                topologyKey:
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                        type: object
                      podAntiAffinity:
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                podAffinityTerm:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                                x-kubernetes-list-type: atomic
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                          x-kubernetes-list-type: atomic
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    matchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    mismatchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    namespaceSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                                x-kubernetes-list-type: atomic
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                          x-kubernetes-list-type: atomic
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    namespaces:
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          requiredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                labelSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                matchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                mismatchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                namespaceSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                namespaces:
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                topologyKey:
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                        type: object
                    type: object
                  backups:
                    description: The schedule and the destination of backups.
                    properties:
                      allowRemote:
                        description: |-
                          Lets the tenant's admin save a backup with `nacelle snapshot save --kubeconfig`. That gives the admin the tenant's CAs
                          and keys, including the key of a CA from ca.secretName.
                        type: boolean
                      beforeUpgrade:
                        description: Takes a backup before a new version first opens
                          the data. The default is true.
                        type: boolean
                      interval:
                        description: The time between two backups, such as 6h. "0"
                          turns scheduled backups off.
                        maxLength: 32
                        pattern: ^(0|[0-9]{1,4}d|([0-9]+(s|m|h))+)$
                        type: string
                      keep:
                        description: The number of backups to keep.
                        format: int32
                        maximum: 10000
                        minimum: 1
                        type: integer
                      recipients:
                        description: Additional age public keys to encrypt backups
                          to.
                        items:
                          pattern: ^age1[a-z0-9]{58}$
                          type: string
                        type: array
                      s3:
                        description: The S3 bucket to copy backups to.
                        properties:
                          credentialsSecret:
                            description: |-
                              A Secret in the pods' namespace, with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Pods that have an IAM role
                              need none; see serviceAccount.
                            type: string
                          endpoint:
                            description: The URL of the S3 service, such as https://s3.eu-west-1.amazonaws.com.
                            pattern: ^(https?://)?[^\s/@?#]+/?$
                            type: string
                          region:
                            description: |-
                              The bucket's region. By default it is taken from an AWS endpoint or from AWS_REGION, or else requested from the
                              service.
                            pattern: ^\S*$
                            type: string
                          url:
                            description: Where to copy backups, as s3://BUCKET/PREFIX.
                              Give each tenant its own prefix.
                            pattern: ^s3://[a-z0-9][-a-z0-9.]{1,61}[a-z0-9](/[^/\n]+)*/?$
                            type: string
                        type: object
                      space:
                        description: The most space that backups may use on a volume.
                        maxLength: 16
                        pattern: ^[0-9]+(\.[0-9]+)?(Mi|Gi|Ti|M|G|T)$
                        type: string
                      verifyInterval:
                        description: |-
                          The time between two verifications of the newest backup, which a CronJob does by running a copy of it: 1d, 7d, or minutes
                          or hours that divide an hour or a day, such as 6h. The default is 1d, and "0" turns them off.
                        pattern: ^(0|(1|2|3|4|5|6|10|12|15|20|30|60)m|(1|2|3|4|6|8|12|24)h|(1|7)d)$
                        type: string
                    type: object
                  ca:
                    description: Uses your own CA for the cluster.
                    properties:
                      secretName:
                        description: |-
                          A Secret in the pods' namespace, with the keys tls.crt and tls.key. A running tenant switches to this CA the next time
                          you raise rotate.ca.
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    type: object
                  cluster:
                    description: The settings of the tenant cluster itself.
                    properties:
                      agentImage:
                        description: The image of Nacelle's agent on nodes that were
                          joined with kubeadm. The default is the control plane's
                          image.
                        type: string
                      agentImagePullSecret:
                        description: The pull secret for the agent's image. It must
                          be in the tenant's kube-system namespace.
                        type: string
                      certLifetime:
                        description: How long certificates are valid, such as 365d.
                        maxLength: 32
                        pattern: ^(0|[0-9]{1,4}d|([0-9]+(s|m|h))+)$
                        type: string
                      clusterDomain:
                        description: The cluster's DNS domain. If a Cluster refers
                          to this control plane, the value comes from its clusterNetwork.
                        type: string
                      dialDirectly:
                        description: Destinations that the API server connects to
                          directly, without the tunnel.
                        items:
                          type: string
                        type: array
                      dns:
                        description: Runs CoreDNS in the cluster. The default is true.
                        type: boolean
                      imageMirror:
                        description: A registry to pull the add-ons' images from,
                          in place of their usual registries.
                        type: string
                      kubeProxy:
                        description: Runs kube-proxy on the workers. The default is
                          true.
                        type: boolean
                      localStorage:
                        description: Offers a default StorageClass of volumes on the
                          nodes' own disks.
                        type: boolean
                      metricsServer:
                        description: Runs metrics-server in the cluster, for `kubectl
                          top` and autoscalers.
                        type: boolean
                      networkPolicy:
                        description: Enforces NetworkPolicy in the pod network. The
                          default is true, except in a cluster that is older than
                          this field.
                        type: boolean
                      nodeLoadBalancer:
                        description: Serves LoadBalancer Services on the nodes' addresses.
                        type: boolean
                      podCIDR:
                        description: |-
                          The address ranges for pods. After the first start, they can only be widened. If a Cluster refers to this control
                          plane, the value comes from its clusterNetwork.
                        items:
                          pattern: ^[0-9a-fA-F:.]+/[0-9]+$
                          type: string
                        maxItems: 2
                        type: array
                      podNetwork:
                        description: Runs Nacelle's pod network on the workers. The
                          default is true.
                        type: boolean
                      serviceAccountKeyType:
                        description: |-
                          The type of the key that signs service account tokens. A new cluster uses ecdsa by default. A running cluster switches
                          to this type the next time you raise rotate.serviceAccountKey.
                        enum:
                        - ecdsa
                        - rsa
                        type: string
                      serviceCIDR:
                        description: |-
                          The address ranges for Services. They can't be changed after the first start. If a Cluster refers to this control
                          plane, the value comes from its clusterNetwork.
                        items:
                          pattern: ^[0-9a-fA-F:.]+/[0-9]+$
                          type: string
                        maxItems: 2
                        type: array
                      tuning:
                        description: |-
                          Uses the speed-ups that depend on Kubernetes' internals. The default is true. Set it to false to run the upstream code
                          without them, which replaces the pods.
                        type: boolean
                      tunnel:
                        description: Makes the API server reach nodes, pods and Services
                          through the tunnel that the workers open. The default is
                          true.
                        type: boolean
                      verbosity:
                        description: The log level.
                        format: int32
                        maximum: 5
                        minimum: 0
                        type: integer
                      workerMaxUnavailable:
                        description: How many workers are upgraded at a time when
                          workerUpgrades is auto. The default is 1.
                        format: int32
                        maximum: 100
                        minimum: 1
                        type: integer
                      workerUpgrades:
                        description: |-
                          How the workers that `nacelle join` joined get the control plane's binary. With manual, the default, you run
                          `nacelle upgrade nodes`. With auto, they follow each upgrade, and are drained for a new minor version of Kubernetes.
                        enum:
                        - manual
                        - auto
                        type: string
                    type: object
                  deletionPolicy:
                    description: |-
                      Whether to keep or delete the volumes and the identity Secret, which holds the cluster's CAs and keys, when this
                      object is deleted. The default is Keep.
                    enum:
                    - Keep
                    - Delete
                    type: string
                  endpoint:
                    description: |-
                      The HOST or HOST:PORT at which workers and users reach the API. It is ignored if spec.controlPlaneEndpoint or Cluster
                      API provides an endpoint. A LoadBalancer Service needs none.
                    type: string
                  extraArgs:
                    description: Additional flags for the upstream components, each
                      as name=value.
                    properties:
                      apiserver:
                        description: Flags for kube-apiserver.
                        items:
                          pattern: ^[^\s=]+(=[^\n]*)?$
                          type: string
                        type: array
                      controllerManager:
                        description: Flags for kube-controller-manager.
                        items:
                          pattern: ^[^\s=]+(=[^\n]*)?$
                          type: string
                        type: array
                      etcd:
                        description: Flags for etcd.
                        items:
                          pattern: ^[^\s=]+(=[^\n]*)?$
                          type: string
                        type: array
                      scheduler:
                        description: Flags for kube-scheduler.
                        items:
                          pattern: ^[^\s=]+(=[^\n]*)?$
                          type: string
                        type: array
                    type: object
                  extraEnv:
                    description: Additional environment variables for the server container,
                      and for the container that restores a backup.
                    items:
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          properties:
                            configMapKeyRef:
                              properties:
                                key:
                                  type: string
                                name:
                                  default: ""
                                  type: string
                                optional:
                                  type: boolean
                              required:
                              - key
                              type: object
                              x-kubernetes-map-type: atomic
                            fieldRef:
                              properties:
                                apiVersion:
                                  type: string
                                fieldPath:
                                  type: string
                              required:
                              - fieldPath
                              type: object
                              x-kubernetes-map-type: atomic
                            fileKeyRef:
                              properties:
                                key:
                                  type: string
                                optional:
                                  default: false
                                  type: boolean
                                path:
                                  type: string
                                volumeName:
                                  type: string
                              required:
                              - key
                              - path
                              - volumeName
                              type: object
                              x-kubernetes-map-type: atomic
                            resourceFieldRef:
                              properties:
                                containerName:
                                  type: string
                                divisor:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                                resource:
                                  type: string
                              required:
                              - resource
                              type: object
                              x-kubernetes-map-type: atomic
                            secretKeyRef:
                              properties:
                                key:
                                  type: string
                                name:
                                  default: ""
                                  type: string
                                optional:
                                  type: boolean
                              required:
                              - key
                              type: object
                              x-kubernetes-map-type: atomic
                          type: object
                      required:
                      - name
                      type: object
                    type: array
                  extraVolumeMounts:
                    description: Additional volume mounts for the server container,
                      and for the container that restores a backup.
                    items:
                      properties:
                        bindMountOptions:
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: set
                        mountPath:
                          type: string
                        mountPropagation:
                          type: string
                        name:
                          type: string
                        readOnly:
                          type: boolean
                        recursiveReadOnly:
                          type: string
                        subPath:
                          type: string
                        subPathExpr:
                          type: string
                      required:
                      - mountPath
                      - name
                      type: object
                    type: array
                  extraVolumes:
                    description: Additional volumes for the pods.
                    items:
                      properties:
                        awsElasticBlockStore:
                          properties:
                            fsType:
                              type: string
                            partition:
                              format: int32
                              type: integer
                            readOnly:
                              type: boolean
                            volumeID:
                              type: string
                          required:
                          - volumeID
                          type: object
                        azureDisk:
                          properties:
                            cachingMode:
                              type: string
                            diskName:
                              type: string
                            diskURI:
                              type: string
                            fsType:
                              default: ext4
                              type: string
                            kind:
                              type: string
                            readOnly:
                              default: false
                              type: boolean
                          required:
                          - diskName
                          - diskURI
                          type: object
                        azureFile:
                          properties:
                            readOnly:
                              type: boolean
                            secretName:
                              type: string
                            shareName:
                              type: string
                          required:
                          - secretName
                          - shareName
                          type: object
                        cephfs:
                          properties:
                            monitors:
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                            path:
                              type: string
                            readOnly:
                              type: boolean
                            secretFile:
                              type: string
                            secretRef:
                              properties:
                                name:
                                  default: ""
                                  type: string
                              type: object
                              x-kubernetes-map-type: atomic
                            user:
                              type: string
                          required:
                          - monitors
                          type: object
                        cinder:
                          properties:
                            fsType:
                              type: string
                            readOnly:
                              type: boolean
                            secretRef:
                              properties:
                                name:
                                  default: ""
                                  type: string
                              type: object
                              x-kubernetes-map-type: atomic
                            volumeID:
                              type: string
                          required:
                          - volumeID
                          type: object
                        configMap:
                          properties:
                            defaultMode:
                              format: int32
                              type: integer
                            defaultUser:
                              format: int64
                              type: integer
                            items:
                              items:
                                properties:
                                  key:
                                    type: string
                                  mode:
                                    format: int32
                                    type: integer
                                  path:
                                    type: string
                                  user:
                                    format: int64
                                    type: integer
                                required:
                                - key
                                - path
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            name:
                              default: ""
                              type: string
                            optional:
                              type: boolean
                          type: object
                          x-kubernetes-map-type: atomic
                        csi:
                          properties:
                            driver:
                              type: string
                            fsType:
                              type: string
                            nodePublishSecretRef:
                              properties:
                                name:
                                  default: ""
                                  type: string
                              type: object
                              x-kubernetes-map-type: atomic
                            readOnly:
                              type: boolean
                            volumeAttributes:
                              additionalProperties:
                                type: string
                              type: object
                          required:
                          - driver
                          type: object
                        downwardAPI:
                          properties:
                            defaultMode:
                              format: int32
                              type: integer
                            defaultUser:
                              format: int64
                              type: integer
                            items:
                              items:
                                properties:
                                  fieldRef:
                                    properties:
                                      apiVersion:
                                        type: string
                                      fieldPath:
                                        type: string
                                    required:
                                    - fieldPath
                                    type: object
                                    x-kubernetes-map-type: atomic
                                  mode:
                                    format: int32
                                    type: integer
                                  path:
                                    type: string
                                  resourceFieldRef:
                                    properties:
                                      containerName:
                                        type: string
                                      divisor:
                                        anyOf:
                                        - type: integer
                                        - type: string
                                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                        x-kubernetes-int-or-string: true
                                      resource:
                                        type: string
                                    required:
                                    - resource
                                    type: object
                                    x-kubernetes-map-type: atomic
                                  user:
                                    format: int64
                                    type: integer
                                required:
                                - path
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                          type: object
                        emptyDir:
                          properties:
                            medium:
                              type: string
                            mode:
                              format: int32
                              type: integer
                            sizeLimit:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                          type: object
                        ephemeral:
                          properties:
                            volumeClaimTemplate:
                              properties:
                                metadata:
                                  type: object
                                spec:
                                  properties:
                                    accessModes:
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    dataSource:
                                      properties:
                                        apiGroup:
                                          type: string
                                        kind:
                                          type: string
                                        name:
                                          type: string
                                      required:
                                      - kind
                                      - name
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    dataSourceRef:
                                      properties:
                                        apiGroup:
                                          type: string
                                        kind:
                                          type: string
                                        name:
                                          type: string
                                        namespace:
                                          type: string
                                      required:
                                      - kind
                                      - name
                                      type: object
                                    resources:
                                      properties:
                                        limits:
                                          additionalProperties:
                                            anyOf:
                                            - type: integer
                                            - type: string
                                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                            x-kubernetes-int-or-string: true
                                          type: object
                                        requests:
                                          additionalProperties:
                                            anyOf:
                                            - type: integer
                                            - type: string
                                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                            x-kubernetes-int-or-string: true
                                          type: object
                                      type: object
                                    selector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                                x-kubernetes-list-type: atomic
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                          x-kubernetes-list-type: atomic
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    storageClassName:
                                      type: string
                                    volumeAttributesClassName:
                                      type: string
                                    volumeMode:
                                      type: string
                                    volumeName:
                                      type: string
                                  type: object
                              required:
                              - spec
                              type: object
                          type: object
                        fc:
                          properties:
                            fsType:
                              type: string
                            lun:
                              format: int32
                              type: integer
                            readOnly:
                              type: boolean
                            targetWWNs:
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                            wwids:
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          type: object
                        flexVolume:
                          properties:
                            driver:
                              type: string
                            fsType:
                              type: string
                            options:
                              additionalProperties:
                                type: string
                              type: object
                            readOnly:
                              type: boolean
                            secretRef:
                              properties:
                                name:
                                  default: ""
                                  type: string
                              type: object
                              x-kubernetes-map-type: atomic
                          required:
                          - driver
                          type: object
                        flocker:
                          properties:
                            datasetName:
                              type: string
                            datasetUUID:
                              type: string
                          type: object
                        gcePersistentDisk:
                          properties:
                            fsType:
                              type: string
                            partition:
                              format: int32
                              type: integer
                            pdName:
                              type: string
                            readOnly:
                              type: boolean
                          required:
                          - pdName
                          type: object
                        gitRepo:
                          properties:
                            directory:
                              type: string
                            repository:
                              type: string
                            revision:
                              type: string
                          required:
                          - repository
                          type: object
                        glusterfs:
                          properties:
                            endpoints:
                              type: string
                            path:
                              type: string
                            readOnly:
                              type: boolean
                          required:
                          - endpoints
                          - path
                          type: object
                        hostPath:
                          properties:
                            path:
                              type: string
                            type:
                              type: string
                          required:
                          - path
                          type: object
                        image:
                          properties:
                            pullPolicy:
                              type: string
                            reference:
                              type: string
                          type: object
                        iscsi:
                          properties:
                            chapAuthDiscovery:
                              type: boolean
                            chapAuthSession:
                              type: boolean
                            fsType:
                              type: string
                            initiatorName:
                              type: string
                            iqn:
                              type: string
                            iscsiInterface:
                              default: default
                              type: string
                            lun:
                              format: int32
                              type: integer
                            portals:
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                            readOnly:
                              type: boolean
                            secretRef:
                              properties:
                                name:
                                  default: ""
                                  type: string
                              type: object
                              x-kubernetes-map-type: atomic
                            targetPortal:
                              type: string
                          required:
                          - iqn
                          - lun
                          - targetPortal
                          type: object
                        name:
                          type: string
                        nfs:
                          properties:
                            path:
                              type: string
                            readOnly:
                              type: boolean
                            server:
                              type: string
                          required:
                          - path
                          - server
                          type: object
                        persistentVolumeClaim:
                          properties:
                            claimName:
                              type: string
                            readOnly:
                              type: boolean
                          required:
                          - claimName
                          type: object
                        photonPersistentDisk:
                          properties:
                            fsType:
                              type: string
                            pdID:
                              type: string
                          required:
                          - pdID
                          type: object
                        portworxVolume:
                          properties:
                            fsType:
                              type: string
                            readOnly:
                              type: boolean
                            volumeID:
                              type: string
                          required:
                          - volumeID
                          type: object
                        projected:
                          properties:
                            defaultMode:
                              format: int32
                              type: integer
                            defaultUser:
                              format: int64
                              type: integer
                            sources:
                              items:
                                properties:
                                  clusterTrustBundle:
                                    properties:
                                      labelSelector:
                                        properties:
                                          matchExpressions:
                                            items:
                                              properties:
                                                key:
                                                  type: string
                                                operator:
                                                  type: string
                                                values:
                                                  items:
                                                    type: string
                                                  type: array
                                                  x-kubernetes-list-type: atomic
                                              required:
                                              - key
                                              - operator
                                              type: object
                                            type: array
                                            x-kubernetes-list-type: atomic
                                          matchLabels:
                                            additionalProperties:
                                              type: string
                                            type: object
                                        type: object
                                        x-kubernetes-map-type: atomic
                                      name:
                                        type: string
                                      optional:
                                        type: boolean
                                      path:
                                        type: string
                                      signerName:
                                        type: string
                                      user:
                                        format: int64
                                        type: integer
                                    required:
                                    - path
                                    type: object
                                  configMap:
                                    properties:
                                      items:
                                        items:
                                          properties:
                                            key:
                                              type: string
                                            mode:
                                              format: int32
                                              type: integer
                                            path:
                                              type: string
                                            user:
                                              format: int64
                                              type: integer
                                          required:
                                          - key
                                          - path
                                          type: object
                                        type: array
                                        x-kubernetes-list-type: atomic
                                      name:
                                        default: ""
                                        type: string
                                      optional:
                                        type: boolean
                                    type: object
                                    x-kubernetes-map-type: atomic
                                  downwardAPI:
                                    properties:
                                      items:
                                        items:
                                          properties:
                                            fieldRef:
                                              properties:
                                                apiVersion:
                                                  type: string
                                                fieldPath:
                                                  type: string
                                              required:
                                              - fieldPath
                                              type: object
                                              x-kubernetes-map-type: atomic
                                            mode:
                                              format: int32
                                              type: integer
                                            path:
                                              type: string
                                            resourceFieldRef:
                                              properties:
                                                containerName:
                                                  type: string
                                                divisor:
                                                  anyOf:
                                                  - type: integer
                                                  - type: string
                                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                                  x-kubernetes-int-or-string: true
                                                resource:
                                                  type: string
                                              required:
                                              - resource
                                              type: object
                                              x-kubernetes-map-type: atomic
                                            user:
                                              format: int64
                                              type: integer
                                          required:
                                          - path
                                          type: object
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    type: object
                                  podCertificate:
                                    properties:
                                      certificateChainPath:
                                        type: string
                                      credentialBundlePath:
                                        type: string
                                      keyPath:
                                        type: string
                                      keyType:
                                        type: string
                                      maxExpirationSeconds:
                                        format: int32
                                        type: integer
                                      signerName:
                                        type: string
                                      user:
                                        format: int64
                                        type: integer
                                      userAnnotations:
                                        additionalProperties:
                                          type: string
                                        type: object
                                    required:
                                    - keyType
                                    - signerName
                                    type: object
                                  secret:
                                    properties:
                                      items:
                                        items:
                                          properties:
                                            key:
                                              type: string
                                            mode:
                                              format: int32
                                              type: integer
                                            path:
                                              type: string
                                            user:
                                              format: int64
                                              type: integer
                                          required:
                                          - key
                                          - path
                                          type: object
                                        type: array
                                        x-kubernetes-list-type: atomic
                                      name:
                                        default: ""
                                        type: string
                                      optional:
                                        type: boolean
                                    type: object
                                    x-kubernetes-map-type: atomic
                                  serviceAccountToken:
                                    properties:
                                      audience:
                                        type: string
                                      expirationSeconds:
                                        format: int64
                                        type: integer
                                      path:
                                        type: string
                                      user:
                                        format: int64
                                        type: integer
                                    required:
                                    - path
                                    type: object
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                          type: object
                        quobyte:
                          properties:
                            group:
                              type: string
                            readOnly:
                              type: boolean
                            registry:
                              type: string
                            tenant:
                              type: string
                            user:
                              type: string
                            volume:
                              type: string
                          required:
                          - registry
                          - volume
                          type: object
                        rbd:
                          properties:
                            fsType:
                              type: string
                            image:
                              type: string
                            keyring:
                              default: /etc/ceph/keyring
                              type: string
                            monitors:
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                            pool:
                              default: rbd
                              type: string
                            readOnly:
                              type: boolean
                            secretRef:
                              properties:
                                name:
                                  default: ""
                                  type: string
                              type: object
                              x-kubernetes-map-type: atomic
                            user:
                              default: admin
                              type: string
                          required:
                          - image
                          - monitors
                          type: object
                        scaleIO:
                          properties:
                            fsType:
                              default: xfs
                              type: string
                            gateway:
                              type: string
                            protectionDomain:
                              type: string
                            readOnly:
                              type: boolean
                            secretRef:
                              properties:
                                name:
                                  default: ""
                                  type: string
                              type: object
                              x-kubernetes-map-type: atomic
                            sslEnabled:
                              type: boolean
                            storageMode:
                              default: ThinProvisioned
                              type: string
                            storagePool:
                              type: string
                            system:
                              type: string
                            volumeName:
                              type: string
                          required:
                          - gateway
                          - secretRef
                          - system
                          type: object
                        secret:
                          properties:
                            defaultMode:
                              format: int32
                              type: integer
                            defaultUser:
                              format: int64
                              type: integer
                            items:
                              items:
                                properties:
                                  key:
                                    type: string
                                  mode:
                                    format: int32
                                    type: integer
                                  path:
                                    type: string
                                  user:
                                    format: int64
                                    type: integer
                                required:
                                - key
                                - path
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            optional:
                              type: boolean
                            secretName:
                              type: string
                          type: object
                        storageos:
                          properties:
                            fsType:
                              type: string
                            readOnly:
                              type: boolean
                            secretRef:
                              properties:
                                name:
                                  default: ""
                                  type: string
                              type: object
                              x-kubernetes-map-type: atomic
                            volumeName:
                              type: string
                            volumeNamespace:
                              type: string
                          type: object
                        vsphereVolume:
                          properties:
                            fsType:
                              type: string
                            storagePolicyID:
                              type: string
                            storagePolicyName:
                              type: string
                            volumePath:
                              type: string
                          required:
                          - volumePath
                          type: object
                      required:
                      - name
                      type: object
                    type: array
                  fsGroup:
                    description: The group ID that owns the pods' volumes.
                    format: int64
                    minimum: 0
                    type: integer
                  image:
                    description: The image of the control plane's pods. The default
                      is the operator's image for spec.version.
                    type: string
                  imagePullPolicy:
                    description: The pull policy for the image.
                    enum:
                    - Always
                    - IfNotPresent
                    - Never
                    type: string
                  imagePullSecrets:
                    description: The names of image pull secrets in the pods' namespace.
                    items:
                      type: string
                    type: array
                  ingress:
                    description: Exposes the API through an Ingress with TLS passthrough.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations for the Ingress, in addition to those
                          that turn on passthrough in HAProxy. With Traefik, use tlsRoute.
                        type: object
                      className:
                        description: |-
                          The IngressClass. With a class whose name starts with openshift-, OpenShift turns the Ingress into a passthrough
                          Route.
                        type: string
                      enabled:
                        description: Creates the Ingress.
                        type: boolean
                    type: object
                  join:
                    description: Publishes a command that joins a worker, in the Secret
                      ncp-NAME-join.
                    properties:
                      publish:
                        description: Creates the Secret and keeps it up to date.
                        type: boolean
                      ttl:
                        description: How long the command's token is valid. The token
                          is replaced after half of this time.
                        maxLength: 32
                        pattern: ^(0|[0-9]{1,4}d|([0-9]+(s|m|h))+)$
                        type: string
                    type: object
                  kubernetesVersion:
                    description: |-
                      The minor version of Kubernetes to serve, such as "1.36". It may be up to three behind spec.version. The control plane
                      remembers it. It rises by one at a time, and never falls. While it is set, a change of spec.version changes only
                      the image. Without it, a control plane that serves its image's version follows spec.version, in two steps.
                    maxLength: 6
                    pattern: ^(1\.[1-9][0-9]{0,2})?$
                    type: string
                  manifests:
                    description: Your own objects, which are kept applied in the tenant
                      cluster.
                    properties:
                      configMaps:
                        description: |-
                          The names of ConfigMaps in the pods' namespace. Each of their keys that ends in .yaml, .yml or .json is a file of
                          objects. Whoever can edit one of them can do anything in the tenant cluster.
                        items:
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: set
                    type: object
                  monitoring:
                    description: Creates objects for the Prometheus Operator and for
                      Grafana.
                    properties:
                      alertRules:
                        description: Creates a PrometheusRule with alerts.
                        type: boolean
                      dashboard:
                        description: Creates a ConfigMap with a dashboard, for Grafana's
                          dashboard sidecar to load.
                        type: boolean
                      labels:
                        additionalProperties:
                          type: string
                        description: Labels for the ServiceMonitor and the PrometheusRule,
                          so that a Prometheus selects them.
                        type: object
                      serviceMonitor:
                        description: Creates a ServiceMonitor.
                        type: boolean
                    type: object
                  networkPolicy:
                    description: Restricts who can connect to the pods.
                    properties:
                      apiFrom:
                        description: The peers that can reach the API. By default
                          everyone can. If you set this, include the operator.
                        items:
                          properties:
                            ipBlock:
                              properties:
                                cidr:
                                  type: string
                                except:
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                              required:
                              - cidr
                              type: object
                            namespaceSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                            podSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                          type: object
                        type: array
                      enabled:
                        description: Creates the NetworkPolicy, which lets only the
                          tenant's own pods reach etcd. The default is true.
                        type: boolean
                      metricsFrom:
                        description: The peers that can read metrics. By default any
                          pod can. An empty list allows no one.
                        items:
                          properties:
                            ipBlock:
                              properties:
                                cidr:
                                  type: string
                                except:
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                              required:
                              - cidr
                              type: object
                            namespaceSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                            podSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                          type: object
                        type: array
                    type: object
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: The pods' node selector.
                    type: object
                  platformAssignsUser:
                    description: Leaves runAsUser, runAsGroup and fsGroup unset, for
                      platforms such as OpenShift that assign them.
                    type: boolean
                  podAnnotations:
                    additionalProperties:
                      type: string
                    description: Additional annotations for the pods.
                    type: object
                  podLabels:
                    additionalProperties:
                      type: string
                    description: Additional labels for the pods.
                    type: object
                  priorityClassName:
                    description: The pods' PriorityClass.
                    type: string
                  resources:
                    description: The resource requests and limits of the containers.
                    properties:
                      server:
                        description: The resources of the server container.
                        properties:
                          limits:
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: The container's limits. A resource that is
                              not listed keeps its default.
                            type: object
                          requests:
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: The container's requests. A resource that
                              is not listed keeps its default.
                            type: object
                        type: object
                      sidecar:
                        description: The resources of the sidecar container.
                        properties:
                          limits:
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: The container's limits. A resource that is
                              not listed keeps its default.
                            type: object
                          requests:
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: The container's requests. A resource that
                              is not listed keeps its default.
                            type: object
                        type: object
                    type: object
                  restore:
                    description: Starts the control plane from a backup. Each backup
                      is restored only once, so this can stay set.
                    properties:
                      force:
                        description: Restores even if the tenant already has data.
                          That data is moved aside on the volume.
                        type: boolean
                      from:
                        description: 'The backup to restore: s3://BUCKET/PATH, or
                          the path of a file in the pod of replica 0.'
                        pattern: ^(s3://[a-z0-9][-a-z0-9.]{1,61}[a-z0-9])?(/[^/\n]+)+$
                        type: string
                      keySecret:
                        description: |-
                          A Secret in the pods' namespace that decrypts the backup, with the key `key` or `passphrase`. The tenant's own backups
                          need none.
                        type: string
                    type: object
                  reuseData:
                    description: Starts from the volumes and the identity Secret that
                      an earlier control plane of the same name left behind.
                    type: boolean
                  rotate:
                    description: Rotates credentials. Each time you raise one of the
                      numbers, that credential is rotated once.
                    properties:
                      admin:
                        description: Raise this number to rotate the admin credential
                          in the published kubeconfig.
                        format: int32
                        minimum: 0
                        type: integer
                      ca:
                        description: Raise this number to rotate the cluster's CA.
                        format: int32
                        minimum: 0
                        type: integer
                      certs:
                        description: Raise this number to renew the certificates.
                        format: int32
                        minimum: 0
                        type: integer
                      encryptionKey:
                        description: Raise this number to rotate the key that encrypts
                          Secrets.
                        format: int32
                        minimum: 0
                        type: integer
                      etcdCA:
                        description: Raise this number to rotate etcd's CA.
                        format: int32
                        minimum: 0
                        type: integer
                      overlap:
                        description: How long the old CA or the old service account
                          key stays trusted during a rotation.
                        maxLength: 32
                        pattern: ^(0|[0-9]{1,4}d|([0-9]+(s|m|h))+)$
                        type: string
                      serviceAccountKey:
                        description: Raise this number to rotate the key that signs
                          service account tokens.
                        format: int32
                        minimum: 0
                        type: integer
                      skipNodes:
                        description: Nodes that a rotation does not wait for. They
                          must join again afterwards.
                        items:
                          type: string
                        type: array
                      skipPods:
                        description: Removes the old service account key without waiting
                          for pods to refresh their tokens.
                        type: boolean
                    type: object
                  runAsGroup:
                    description: The group ID in the pods' security context.
                    format: int64
                    minimum: 0
                    type: integer
                  runAsUser:
                    description: The user ID in the pods' security context.
                    format: int64
                    minimum: 0
                    type: integer
                  sans:
                    description: Additional DNS names or IP addresses for the API's
                      certificate.
                    items:
                      type: string
                    type: array
                  service:
                    description: The Service that exposes the API.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations for the Service.
                        type: object
                      loadBalancerClass:
                        description: The load balancer implementation to use, for
                          a LoadBalancer Service.
                        type: string
                      loadBalancerSourceRanges:
                        description: The client address ranges that a LoadBalancer
                          Service accepts.
                        items:
                          type: string
                        type: array
                      nodePort:
                        description: |-
                          The Service's node port. The default is the port of spec.controlPlaneEndpoint if that is from 30000 to 32767.
                          Otherwise the hosting cluster chooses one.
                        format: int32
                        maximum: 65535
                        minimum: 0
                        type: integer
                      port:
                        description: |-
                          The Service's port. The default is 6443. For a LoadBalancer, the default is the port of spec.controlPlaneEndpoint if
                          that is set.
                        format: int32
                        maximum: 65535
                        minimum: 1
                        type: integer
                      type:
                        description: The Service's type. The default is ClusterIP.
                        enum:
                        - ClusterIP
                        - NodePort
                        - LoadBalancer
                        type: string
                    type: object
                  serviceAccount:
                    description: The pods' service account.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: |-
                          Annotations for the service account, such as eks.amazonaws.com/role-arn to reach S3 without access keys. A change
                          replaces the pods.
                        type: object
                    type: object
                  storage:
                    description: The persistent volume that each replica gets.
                    properties:
                      className:
                        description: |-
                          The StorageClass of the volumes. Once a volume is bound, the class can change only together with spec.hosting, in a
                          tenant move.
                        maxLength: 253
                        type: string
                      quota:
                        description: The maximum size of etcd's database. The default
                          is a quarter of the volume's size, but at least 64Mi and
                          at most 8Gi.
                        maxLength: 16
                        pattern: ^[0-9]+(\.[0-9]+)?(Mi|Gi|Ti|M|G|T)$
                        type: string
                      size:
                        description: |-
                          The size of each volume, such as 8Gi. Raising it grows the volumes in place, if their StorageClass allows that. Once a
                          volume is bound, the size can fall only together with spec.hosting, in a tenant move.
                        maxLength: 16
                        pattern: ^[0-9]+(\.[0-9]+)?(Mi|Gi|Ti|M|G|T)$
                        type: string
                    type: object
                  tlsRoute:
                    description: Exposes the API through a Gateway API TLSRoute with
                      TLS passthrough.
                    properties:
                      apiVersion:
                        description: |-
                          The TLSRoute's apiVersion. Set it if the cluster has an older Gateway API that does not serve
                          gateway.networking.k8s.io/v1.
                        pattern: ^gateway\.networking\.k8s\.io/v[a-z0-9]+$
                        type: string
                      enabled:
                        description: Creates the TLSRoute.
                        type: boolean
                      parentRefs:
                        description: The Gateways to attach to. Each needs a TLS listener
                          in Passthrough mode.
                        items:
                          properties:
                            group:
                              description: The parent's API group.
                              type: string
                            kind:
                              description: The parent's kind, usually Gateway.
                              type: string
                            name:
                              description: The parent's name.
                              type: string
                            namespace:
                              description: The parent's namespace.
                              type: string
                            port:
                              description: The port of the listeners to attach to.
                              format: int32
                              type: integer
                            sectionName:
                              description: The name of the listener to attach to.
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                    type: object
                  tolerations:
                    description: The pods' tolerations.
                    items:
                      properties:
                        effect:
                          type: string
                        key:
                          type: string
                        operator:
                          type: string
                        tolerationSeconds:
                          format: int64
                          type: integer
                        value:
                          type: string
                      type: object
                    type: array
                  topologySpreadConstraints:
                    description: The pods' topology spread constraints. By default
                      the replicas are spread over nodes and zones.
                    items:
                      properties:
                        labelSelector:
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                type: string
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        matchLabelKeys:
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        maxSkew:
                          format: int32
                          type: integer
                        minDomains:
                          format: int32
                          type: integer
                        nodeAffinityPolicy:
                          type: string
                        nodeTaintsPolicy:
                          type: string
                        topologyKey:
                          type: string
                        whenUnsatisfiable:
                          type: string
                      required:
                      - maxSkew
                      - topologyKey
                      - whenUnsatisfiable
                      type: object
                    type: array
                  upgrade:
                    description: The settings for a change of spec.version to the
                      next minor version.
                    properties:
                      apiCallWindow:
                        description: How long an API that the next version removes
                          counts as in use after its last call. The default is 24h.
                        maxLength: 32
                        pattern: ^(0|[0-9]{1,4}d|([0-9]+(s|m|h))+)$
                        type: string
                      ignore:
                        description: |-
                          Findings of `nacelle upgrade check` that don't hold back the served version. Each is an ID, such as runtime/worker-1,
                          or a whole kind: api, kubelet, runtime or stored. The list also applies to later upgrades.
                        items:
                          maxLength: 320
                          pattern: ^(api|kubelet|runtime|stored)(/.+)?$
                          type: string
                        maxItems: 256
                        type: array
                      soak:
                        description: |-
                          How long the new image keeps serving the old minor version, counted from when all replicas are ready on it. Until the
                          served version rises, setting the former spec.version goes back with every write kept. The default is 0.
                        maxLength: 32
                        pattern: ^(0|[0-9]{1,4}d|([0-9]+(s|m|h))+)$
                        type: string
                    type: object
                type: object
              hosting:
                description: |-
                  Runs the pods of a Hosted control plane in a cluster other than the operator's. Changing it starts a tenant move,
                  which takes the pods and their data to the new hosting cluster.
                properties:
                  kubeconfigSecret:
                    description: The kubeconfig of the hosting cluster. The operator
                      has only this kubeconfig's permissions there.
                    properties:
                      key:
                        default: value
                        description: The key that holds the kubeconfig.
                        maxLength: 253
                        type: string
                      name:
                        description: The name of a Secret in this object's namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  namespace:
                    description: |-
                      The namespace for the pods in the hosting cluster. It must exist. By default it has the same name as this object's
                      namespace.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - kubeconfigSecret
                type: object
              move:
                description: The settings for a tenant move, which a change of hosting
                  starts.
                properties:
                  address:
                    description: |-
                      The HOST or HOST:PORT at which the API's Service will be reached in the new hosting cluster. The port defaults to the
                      endpoint's port. A LoadBalancer Service needs no address.
                    maxLength: 260
                    type: string
                  stopForwarding:
                    description: Removes the forwarders of all moves up to this number;
                      see status.forwarders. Their volumes are kept.
                    format: int32
                    minimum: 0
                    type: integer
                  timeout:
                    description: How long the move may take to switch to the new pod
                      before it is rolled back. The default is 10m.
                    maxLength: 16
                    pattern: ^([0-9]{1,4}(s|m|h))+$
                    type: string
                type: object
              replicas:
                description: |-
                  The number of pods of a Hosted control plane. The default is 1. Use 3 to survive the loss of a pod, or 0 to stop the
                  control plane.
                enum:
                - 0
                - 1
                - 3
                - 5
                - 7
                format: int32
                type: integer
              rollout:
                description: Requests that the pods of a Hosted control plane be replaced.
                properties:
                  after:
                    description: |-
                      Once this time has passed, the pods are replaced one at a time. The new pods use the operator's current templates and
                      image.
                    format: date-time
                    type: string
                type: object
              type:
                description: |-
                  Hosted runs a new control plane as pods. Host uses the operator's own cluster, and External uses any other existing
                  cluster. The type can't be changed.
                enum:
                - Hosted
                - Host
                - External
                type: string
              version:
                description: |-
                  The Kubernetes version, such as v1.37.2. It is required for type Hosted. For the other types, only Cluster API reads
                  it.
                pattern: ^v[1-9](\.(0|[1-9][0-9]{0,3})){2}$
                type: string
            required:
            - type
            type: object
            x-kubernetes-validations:
            - message: a Hosted control plane needs a version
              rule: self.type != 'Hosted' || has(self.version)
            - message: type can't be changed
              rule: self.type == oldSelf.type
            - message: controlPlaneEndpoint can't be changed once it is set
              rule: '!has(oldSelf.controlPlaneEndpoint) || has(self.controlPlaneEndpoint)
                && self.controlPlaneEndpoint.host == oldSelf.controlPlaneEndpoint.host
                && self.controlPlaneEndpoint.port == oldSelf.controlPlaneEndpoint.port'
            - message: host.clusterRole can't be changed
              rule: '!has(self.host) || !has(oldSelf.host) || self.host.clusterRole
                == oldSelf.host.clusterRole'
            - message: hosted, hosting, move, replicas and rollout are only for type
                Hosted
              rule: self.type == 'Hosted' || !(has(self.hosted) || has(self.hosting)
                || has(self.move) || has(self.replicas) || has(self.rollout))
            - message: type Host needs host, and no other type takes it
              rule: (self.type == 'Host') == has(self.host)
            - message: type External needs external, and no other type takes it
              rule: (self.type == 'External') == has(self.external)
            - message: a Hosted control plane always has the join objects
              rule: self.type != 'Hosted' || !has(self.addJoinObjects) || !self.addJoinObjects
          status:
            description: ControlPlaneStatus is the state that the operator last observed.
            properties:
              availableReplicas:
                description: The number of pods that are available.
                format: int32
                type: integer
              conditions:
                description: |-
                  The conditions Available, Configured, APIReady, Healthy, WorkersCanJoin, HooksReady, VerificationScheduled,
                  RollingOut, Upgrading, Paused and Deleting.
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              controllerNamespace:
                description: |-
                  The namespace of the hosting cluster in which hooks run this control plane's controllers. It has a copy of the
                  kubeconfig Secret.
                type: string
              endpoint:
                description: The HOST:PORT at which workers and users reach the API.
                type: string
              externalManagedControlPlane:
                description: Always true. It tells Cluster API that the control plane
                  has no Nodes of its own.
                type: boolean
              forwarders:
                description: The pods in former hosting clusters that still forward
                  clients to the control plane after a tenant move.
                items:
                  properties:
                    kubeconfigSecret:
                      description: The Secret with the kubeconfig of the forwarder's
                        cluster. It is empty for the operator's own cluster.
                      type: string
                    move:
                      description: The number of the tenant move that left this forwarder.
                        Set spec.move.stopForwarding to it to remove the forwarder.
                      format: int32
                      type: integer
                    namespace:
                      description: The forwarder's namespace in that cluster.
                      type: string
                  required:
                  - move
                  - namespace
                  type: object
                type: array
              hooks:
                description: The state of each hook that the spec names.
                items:
                  properties:
                    message:
                      description: Why the hook is not ready.
                      type: string
                    name:
                      description: The name of the NacelleHook.
                      type: string
                    objects:
                      description: The objects that the hook has created.
                      items:
                        properties:
                          group:
                            description: The object's API group. It is empty for the
                              core group.
                            type: string
                          kind:
                            description: The object's kind.
                            type: string
                          name:
                            description: The object's name.
                            type: string
                          namespace:
                            description: The object's namespace. It is empty for a
                              cluster-scoped object.
                            type: string
                          target:
                            description: The cluster that the object is in.
                            enum:
                            - Hosting
                            - Tenant
                            type: string
                        type: object
                      type: array
                    ready:
                      description: True when all of the hook's objects are applied
                        and ready.
                      type: boolean
                    selected:
                      description: True when the hook's controlPlaneSelector selects
                        the control plane.
                      type: boolean
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              image:
                description: The image of a Hosted control plane's pods. While they
                  are being replaced, it is the oldest pod's.
                type: string
              initialization:
                description: Tells Cluster API when it can create workers.
                properties:
                  controlPlaneInitialized:
                    description: Becomes true once the API has been ready and its
                      kubeconfig is published, and then stays true.
                    type: boolean
                type: object
              kubeconfigSecret:
                description: The name of the Secret, in this object's namespace, that
                  holds the control plane's kubeconfig.
                type: string
              message:
                description: One line that sums up every condition that reports a
                  problem or work in progress. It is empty when there is none.
                type: string
              observedGeneration:
                description: The metadata.generation that this status describes.
                format: int64
                type: integer
              readyReplicas:
                description: The number of pods that are ready.
                format: int32
                type: integer
              replicas:
                description: The number of pods.
                format: int32
                type: integer
              selectedHooks:
                description: The state of each other hook that selects the control
                  plane.
                items:
                  properties:
                    message:
                      description: Why the hook is not ready.
                      type: string
                    name:
                      description: The name of the NacelleHook.
                      type: string
                    objects:
                      description: The objects that the hook has created.
                      items:
                        properties:
                          group:
                            description: The object's API group. It is empty for the
                              core group.
                            type: string
                          kind:
                            description: The object's kind.
                            type: string
                          name:
                            description: The object's name.
                            type: string
                          namespace:
                            description: The object's namespace. It is empty for a
                              cluster-scoped object.
                            type: string
                          target:
                            description: The cluster that the object is in.
                            enum:
                            - Hosting
                            - Tenant
                            type: string
                        type: object
                      type: array
                    ready:
                      description: True when all of the hook's objects are applied
                        and ready.
                      type: boolean
                    selected:
                      description: True when the hook's controlPlaneSelector selects
                        the control plane.
                      type: boolean
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              selector:
                description: The label selector of the control plane's pods.
                type: string
              server:
                description: What a Hosted control plane's server last reported about
                  itself. It is kept while the server doesn't answer.
                properties:
                  backups:
                    description: The scheduled backups.
                    properties:
                      intervalSeconds:
                        description: The time between two backups, in seconds. It
                          is absent if none are scheduled.
                        format: int64
                        type: integer
                      lastTaken:
                        description: When the newest backup was taken. If backups
                          are copied to S3, only one that has arrived there counts.
                        format: date-time
                        type: string
                      lastVerified:
                        description: When a backup was last verified, by starting
                          a copy of it and reading every object.
                        format: date-time
                        type: string
                      verificationOverdue:
                        description: True if verifications have been scheduled for
                          two intervals, and no backup has passed one in that time.
                        type: boolean
                      verifyIntervalSeconds:
                        description: The time between two verifications, in seconds.
                          It is absent if none are scheduled.
                        format: int64
                        type: integer
                    type: object
                  database:
                    description: The size of etcd's database, and its quota.
                    properties:
                      limitBytes:
                        description: The most that can be used. It is absent if there
                          is no limit, or if the server doesn't report one.
                        format: int64
                        type: integer
                      usedBytes:
                        description: The bytes in use.
                        format: int64
                        type: integer
                    type: object
                  memory:
                    description: |-
                      The server's live heap, and the size at which it refuses writes that add data. That is about half of the container's
                      memory limit. A server of an older release doesn't report them.
                    properties:
                      limitBytes:
                        description: The most that can be used. It is absent if there
                          is no limit, or if the server doesn't report one.
                        format: int64
                        type: integer
                      usedBytes:
                        description: The bytes in use.
                        format: int64
                        type: integer
                    type: object
                  nextExpiry:
                    description: The credential that expires first.
                    properties:
                      credential:
                        description: The credential's name, as in `nacelle status`.
                        type: string
                      time:
                        description: When it expires.
                        format: date-time
                        type: string
                    type: object
                  nodes:
                    description: The cluster's workers.
                    properties:
                      items:
                        description: Up to 20 of the nodes. Those that are not ready
                          come first, and then those with the oldest kubelets.
                        items:
                          properties:
                            name:
                              description: The name of the Node.
                              type: string
                            ready:
                              description: True if the node is ready.
                              type: boolean
                            version:
                              description: The kubelet's version.
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      ready:
                        description: The number of nodes that are ready.
                        format: int32
                        type: integer
                      total:
                        description: The number of nodes.
                        format: int32
                        type: integer
                      versions:
                        description: Up to 10 versions of the kubelets, oldest first.
                        items:
                          properties:
                            nodes:
                              description: The number of nodes that run this version.
                              format: int32
                              type: integer
                            version:
                              description: The kubelet's version.
                              type: string
                          required:
                          - version
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  version:
                    description: The version of Nacelle that the server runs.
                    type: string
                  volume:
                    description: The space used on the volume's file system, and its
                      size. A server of an older release doesn't report them.
                    properties:
                      limitBytes:
                        description: The most that can be used. It is absent if there
                          is no limit, or if the server doesn't report one.
                        format: int64
                        type: integer
                      usedBytes:
                        description: The bytes in use.
                        format: int64
                        type: integer
                    type: object
                  warnings:
                    description: Up to 10 things that the server says need attention,
                      although they don't make the control plane unhealthy.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              upToDateReplicas:
                description: The number of pods that match the current spec.
                format: int32
                type: integer
              updatePending:
                description: True if the pods lack the operator's present image or
                  templates. Set spec.rollout.after, or use a NacelleRollout.
                type: boolean
              version:
                description: |-
                  The Kubernetes version that the API serves. During an upgrade, it is the old version until every pod serves the
                  new one. While hosted.kubernetesVersion is behind spec.version, it is that minor version, with 0 as its patch number.
                type: string
              versions:
                description: The Kubernetes versions that are running, oldest first.
                items:
                  properties:
                    replicas:
                      description: The number of pods that run this version.
                      format: int32
                      type: integer
                    version:
                      description: The Kubernetes version.
                      type: string
                  required:
                  - version
                  type: object
                type: array
              wantedImage:
                description: The image that the operator would give a Hosted control
                  plane's pods if they were replaced now.
                type: string
              wantedVersion:
                description: The Kubernetes version that the API will serve once the
                  spec has taken effect.
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name must be at most 48 lower-case letters, digits and dashes
          rule: self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,46}[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
