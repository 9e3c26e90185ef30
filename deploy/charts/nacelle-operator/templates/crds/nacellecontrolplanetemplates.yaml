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
  name: nacellecontrolplanetemplates.controlplane.cluster.x-k8s.io
spec:
  group: controlplane.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: NacelleControlPlaneTemplate
    listKind: NacelleControlPlaneTemplateList
    plural: nacellecontrolplanetemplates
    shortNames:
    - ncpt
    singular: nacellecontrolplanetemplate
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: NacelleControlPlaneTemplate is the control plane of a ClusterClass.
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
            description: TemplateSpec has the shape that Cluster API demands.
            properties:
              template:
                description: What each Cluster's control plane is made from.
                properties:
                  metadata:
                    description: For each control plane.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Its annotations.
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: Its labels.
                        type: object
                    type: object
                  spec:
                    description: The spec of a NacelleControlPlane. The Cluster's
                      topology sets version and replicas.
                    properties:
                      addJoinObjects:
                        description: Gives a Host or External cluster those ConfigMaps
                          and RBAC objects of `kubeadm join` that it lacks.
                        type: boolean
                      controlPlaneEndpoint:
                        description: Where workers and users reach the API. With Cluster
                          API the operator fills it in. It can't be changed.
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
                            description: An admin's kubeconfig, which the operator
                              swaps for a credential of its own. The Secret may then
                              be deleted.
                            properties:
                              key:
                                default: value
                                description: The key that holds the kubeconfig.
                                maxLength: 253
                                type: string
                              name:
                                description: A Secret in this object's namespace.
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
                        description: The NacelleHooks to apply once the API answers.
                        items:
                          properties:
                            name:
                              description: The NacelleHook's name.
                              maxLength: 58
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                            variables:
                              additionalProperties:
                                type: string
                              description: Values for the variables that the hook
                                declares.
                              type: object
                            wait:
                              description: Keeps the control plane from being Available
                                until the hook's objects are ready.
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
                            description: What the published kubeconfig may do. The
                              operator's installer must have allowed this role for
                              this namespace.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - clusterRole
                        type: object
                      hosted:
                        description: The settings of a Hosted control plane. Apart
                          from the first three, they are the tenant chart's values,
                          with its defaults.
                        properties:
                          affinity:
                            description: As in a pod.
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
                            description: Scheduled backups.
                            properties:
                              beforeUpgrade:
                                description: Takes one before a new version first
                                  touches the data. True by default.
                                type: boolean
                              interval:
                                description: Such as 6h. "0" takes none.
                                maxLength: 32
                                pattern: ^(0|[0-9]{1,4}d|([0-9]+(s|m|h))+)$
                                type: string
                              keep:
                                description: How many are kept.
                                format: int32
                                maximum: 10000
                                minimum: 1
                                type: integer
                              recipients:
                                description: More public keys of age to encrypt to.
                                items:
                                  pattern: ^age1[a-z0-9]{58}$
                                  type: string
                                type: array
                              s3:
                                description: Where they are copied to.
                                properties:
                                  credentialsSecret:
                                    description: A Secret beside the pods, with AWS_ACCESS_KEY_ID
                                      and AWS_SECRET_ACCESS_KEY.
                                    type: string
                                  endpoint:
                                    description: The service's URL.
                                    pattern: ^(https?://)?[^\s/@?#]+/?$
                                    type: string
                                  region:
                                    description: By default the service is asked.
                                    pattern: ^\S*$
                                    type: string
                                  url:
                                    description: s3://BUCKET/PREFIX; give each tenant
                                      its own.
                                    pattern: ^s3://[a-z0-9][-a-z0-9.]{1,61}[a-z0-9](/[^/\n]+)*/?$
                                    type: string
                                type: object
                              space:
                                description: The most that they take of a volume.
                                maxLength: 16
                                pattern: ^[0-9]+(\.[0-9]+)?(Mi|Gi|Ti|M|G|T)$
                                type: string
                            type: object
                          ca:
                            description: Your own CA.
                            properties:
                              secretName:
                                description: A Secret beside the pods, with tls.crt
                                  and tls.key. A running tenant moves to it at the
                                  next rotate.ca.
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                            type: object
                          cluster:
                            description: The tenant cluster's own settings.
                            properties:
                              agentImage:
                                description: The agent of nodes that kubeadm joins.
                                  By default it is the control plane's image.
                                type: string
                              agentImagePullSecret:
                                description: A Secret in the tenant's kube-system.
                                type: string
                              certLifetime:
                                description: How long certificates last, such as 365d.
                                maxLength: 32
                                pattern: ^(0|[0-9]{1,4}d|([0-9]+(s|m|h))+)$
                                type: string
                              clusterDomain:
                                description: With Cluster API it comes from the Cluster's
                                  clusterNetwork.
                                type: string
                              dialDirectly:
                                description: Destinations that the API server dials
                                  without the tunnel.
                                items:
                                  type: string
                                type: array
                              dns:
                                description: Runs CoreDNS. True by default.
                                type: boolean
                              imageMirror:
                                description: A registry that has the add-ons' images.
                                type: string
                              kubeProxy:
                                description: Runs kube-proxy. True by default.
                                type: boolean
                              podCIDR:
                                description: Can only be widened. With Cluster API
                                  it comes from the Cluster's clusterNetwork.
                                items:
                                  pattern: ^[0-9a-fA-F:.]+/[0-9]+$
                                  type: string
                                maxItems: 2
                                type: array
                              podNetwork:
                                description: Runs Nacelle's pod network. True by default.
                                type: boolean
                              serviceCIDR:
                                description: Fixed at the first start. With Cluster
                                  API it comes from the Cluster's clusterNetwork.
                                items:
                                  pattern: ^[0-9a-fA-F:.]+/[0-9]+$
                                  type: string
                                maxItems: 2
                                type: array
                              tunnel:
                                description: Reaches nodes through the tunnel. True
                                  by default.
                                type: boolean
                              verbosity:
                                description: The log level.
                                format: int32
                                maximum: 5
                                minimum: 0
                                type: integer
                            type: object
                          deletionPolicy:
                            description: Whether the volumes and the identity outlive
                              this object. The default is Keep.
                            enum:
                            - Keep
                            - Delete
                            type: string
                          endpoint:
                            description: HOST or HOST:PORT at which the API is reached,
                              unless controlPlaneEndpoint or Cluster API says. A LoadBalancer
                              needs none.
                            type: string
                          extraArgs:
                            description: name=value flags for the upstream components.
                            properties:
                              apiserver:
                                description: For kube-apiserver.
                                items:
                                  pattern: ^[^\s=]+(=[^\n]*)?$
                                  type: string
                                type: array
                              controllerManager:
                                description: For the controller-manager.
                                items:
                                  pattern: ^[^\s=]+(=[^\n]*)?$
                                  type: string
                                type: array
                              etcd:
                                description: For etcd.
                                items:
                                  pattern: ^[^\s=]+(=[^\n]*)?$
                                  type: string
                                type: array
                              scheduler:
                                description: For the scheduler.
                                items:
                                  pattern: ^[^\s=]+(=[^\n]*)?$
                                  type: string
                                type: array
                            type: object
                          extraEnv:
                            description: For the server container, and a restore.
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
                            description: For the server container, and a restore.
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
                            description: As in a pod.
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
                            description: As in a pod.
                            format: int64
                            minimum: 0
                            type: integer
                          image:
                            description: By default, the image that the operator knows
                              for the version.
                            type: string
                          imagePullPolicy:
                            description: As in a pod.
                            enum:
                            - Always
                            - IfNotPresent
                            - Never
                            type: string
                          imagePullSecrets:
                            description: The names of Secrets beside the pods.
                            items:
                              type: string
                            type: array
                          ingress:
                            description: TLS passthrough by an Ingress.
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                description: Added to those for ingress-nginx and
                                  HAProxy.
                                type: object
                              className:
                                description: Its class.
                                type: string
                              enabled:
                                description: Makes the Ingress.
                                type: boolean
                            type: object
                          join:
                            description: A join command in the Secret ncp-NAME-join.
                            properties:
                              publish:
                                description: Keeps the Secret.
                                type: boolean
                              ttl:
                                description: The token is replaced halfway through
                                  this.
                                maxLength: 32
                                pattern: ^(0|[0-9]{1,4}d|([0-9]+(s|m|h))+)$
                                type: string
                            type: object
                          monitoring:
                            description: For the Prometheus Operator and Grafana.
                            properties:
                              alertRules:
                                description: Makes a PrometheusRule.
                                type: boolean
                              dashboard:
                                description: Makes a ConfigMap for Grafana's dashboard
                                  sidecar.
                                type: boolean
                              labels:
                                additionalProperties:
                                  type: string
                                description: For the ServiceMonitor and the rules.
                                type: object
                              serviceMonitor:
                                description: Makes a ServiceMonitor.
                                type: boolean
                            type: object
                          networkPolicy:
                            description: Who can reach the pods.
                            properties:
                              apiFrom:
                                description: Who can reach the API; everyone by default.
                                  The operator must be among them.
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
                                description: True by default.
                                type: boolean
                              metricsFrom:
                                description: Who can read metrics; any pod by default,
                                  and no one if it is empty.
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
                            description: As in a pod.
                            type: object
                          platformAssignsUser:
                            description: Leaves runAsUser, runAsGroup and fsGroup
                              to a platform that assigns them.
                            type: boolean
                          podAnnotations:
                            additionalProperties:
                              type: string
                            description: More annotations for the pods.
                            type: object
                          podLabels:
                            additionalProperties:
                              type: string
                            description: More labels for the pods.
                            type: object
                          priorityClassName:
                            description: As in a pod.
                            type: string
                          resources:
                            description: The containers' requests and limits.
                            properties:
                              server:
                                description: Of the server.
                                properties:
                                  limits:
                                    additionalProperties:
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                      x-kubernetes-int-or-string: true
                                    description: As in a container.
                                    type: object
                                  requests:
                                    additionalProperties:
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                      x-kubernetes-int-or-string: true
                                    description: As in a container.
                                    type: object
                                type: object
                              sidecar:
                                description: Of the sidecar.
                                properties:
                                  limits:
                                    additionalProperties:
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                      x-kubernetes-int-or-string: true
                                    description: As in a container.
                                    type: object
                                  requests:
                                    additionalProperties:
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                      x-kubernetes-int-or-string: true
                                    description: As in a container.
                                    type: object
                                type: object
                            type: object
                          restore:
                            description: Starts from a backup.
                            properties:
                              force:
                                description: Sets aside the data that the tenant has.
                                type: boolean
                              from:
                                description: s3://BUCKET/PATH, or a file in the pod
                                  of replica 0.
                                pattern: ^(s3://[a-z0-9][-a-z0-9.]{1,61}[a-z0-9])?(/[^/\n]+)+$
                                type: string
                              keySecret:
                                description: A Secret beside the pods, with `key`
                                  or `passphrase`. The tenant's own backups need none.
                                type: string
                            type: object
                          reuseData:
                            description: Starts from the volumes and the identity
                              that an earlier control plane of this name left.
                            type: boolean
                          rotate:
                            description: Raise a number to rotate that credential
                              once.
                            properties:
                              admin:
                                description: The admin's credential, which the published
                                  kubeconfig holds.
                                format: int32
                                minimum: 0
                                type: integer
                              ca:
                                description: The cluster's CA.
                                format: int32
                                minimum: 0
                                type: integer
                              certs:
                                description: The certificates.
                                format: int32
                                minimum: 0
                                type: integer
                              encryptionKey:
                                description: The key that encrypts Secrets.
                                format: int32
                                minimum: 0
                                type: integer
                              etcdCA:
                                description: The CA of etcd.
                                format: int32
                                minimum: 0
                                type: integer
                              overlap:
                                description: How long the old CA or service-account
                                  key stays trusted.
                                maxLength: 32
                                pattern: ^(0|[0-9]{1,4}d|([0-9]+(s|m|h))+)$
                                type: string
                              serviceAccountKey:
                                description: The key that signs service-account tokens.
                                format: int32
                                minimum: 0
                                type: integer
                              skipNodes:
                                description: Goes on without these nodes, which must
                                  then join again.
                                items:
                                  type: string
                                type: array
                              skipPods:
                                description: Drops the service-account key before
                                  pods' tokens have been refreshed.
                                type: boolean
                            type: object
                          runAsGroup:
                            description: As in a pod.
                            format: int64
                            minimum: 0
                            type: integer
                          runAsUser:
                            description: As in a pod.
                            format: int64
                            minimum: 0
                            type: integer
                          sans:
                            description: More names or addresses for the API's certificate.
                            items:
                              type: string
                            type: array
                          service:
                            description: The API's Service.
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                description: For the Service.
                                type: object
                              loadBalancerClass:
                                description: As in a Service.
                                type: string
                              loadBalancerSourceRanges:
                                description: As in a Service.
                                items:
                                  type: string
                                type: array
                              nodePort:
                                description: By default the port of controlPlaneEndpoint
                                  if that is from 30000 to 32767, or else the hosting
                                  cluster's choice.
                                format: int32
                                maximum: 65535
                                minimum: 0
                                type: integer
                              port:
                                description: 6443 by default; for a LoadBalancer,
                                  the port of controlPlaneEndpoint.
                                format: int32
                                maximum: 65535
                                minimum: 1
                                type: integer
                              type:
                                description: ClusterIP by default.
                                enum:
                                - ClusterIP
                                - NodePort
                                - LoadBalancer
                                type: string
                            type: object
                          storage:
                            description: One volume a replica.
                            properties:
                              className:
                                description: The StorageClass. It can change only
                                  along with hosting.
                                maxLength: 253
                                type: string
                              quota:
                                description: The largest that etcd's database may
                                  get; a quarter of size by default.
                                maxLength: 16
                                pattern: ^[0-9]+(\.[0-9]+)?(Mi|Gi|Ti|M|G|T)$
                                type: string
                              size:
                                description: Such as 8Gi. It can change only along
                                  with hosting.
                                maxLength: 16
                                pattern: ^[0-9]+(\.[0-9]+)?(Mi|Gi|Ti|M|G|T)$
                                type: string
                            type: object
                          tlsRoute:
                            description: TLS passthrough by the Gateway API.
                            properties:
                              apiVersion:
                                description: For an older Gateway API.
                                pattern: ^gateway\.networking\.k8s\.io/v[a-z0-9]+$
                                type: string
                              enabled:
                                description: Makes the TLSRoute.
                                type: boolean
                              parentRefs:
                                description: Gateways with a TLS listener in Passthrough
                                  mode.
                                items:
                                  properties:
                                    group:
                                      description: As in a TLSRoute.
                                      type: string
                                    kind:
                                      description: As in a TLSRoute.
                                      type: string
                                    name:
                                      description: As in a TLSRoute.
                                      type: string
                                    namespace:
                                      description: As in a TLSRoute.
                                      type: string
                                    port:
                                      description: As in a TLSRoute.
                                      format: int32
                                      type: integer
                                    sectionName:
                                      description: As in a TLSRoute.
                                      type: string
                                  required:
                                  - name
                                  type: object
                                type: array
                            type: object
                          tolerations:
                            description: As in a pod.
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
                            description: By default the replicas are spread over nodes
                              and zones.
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
                        type: object
                      hosting:
                        description: Puts the pods of a Hosted control plane in another
                          cluster. Changing it moves them, with their data.
                        properties:
                          kubeconfigSecret:
                            description: Reaches that cluster. The operator has no
                              other rights there.
                            properties:
                              key:
                                default: value
                                description: The key that holds the kubeconfig.
                                maxLength: 253
                                type: string
                              name:
                                description: A Secret in this object's namespace.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                            required:
                            - name
                            type: object
                          namespace:
                            description: An existing namespace there. By default it
                              has the name of this object's.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - kubeconfigSecret
                        type: object
                      move:
                        description: How a change of hosting is carried out.
                        properties:
                          address:
                            description: HOST or HOST:PORT of the API's Service in
                              the cluster that hosting names. The port is the endpoint's
                              by default. A LoadBalancer needs none.
                            maxLength: 260
                            type: string
                          stopForwarding:
                            description: Removes the forwarders that the moves up
                              to this number have left. Their volumes stay.
                            format: int32
                            minimum: 0
                            type: integer
                          timeout:
                            description: A move that hasn't switched after this is
                              rolled back. The default is 10m.
                            maxLength: 16
                            pattern: ^([0-9]{1,4}(s|m|h))+$
                            type: string
                        type: object
                      replicas:
                        description: 'How many pods a Hosted control plane has: 1
                          by default, or 3 to survive the loss of one. 0 stops it.'
                        enum:
                        - 0
                        - 1
                        - 3
                        - 5
                        - 7
                        format: int32
                        type: integer
                      rollout:
                        description: Replaces the pods of a Hosted control plane.
                        properties:
                          after:
                            description: Once this time has passed, the pods are replaced
                              one at a time, with the operator's present templates
                              and image.
                            format: date-time
                            type: string
                        type: object
                      type:
                        description: Hosted runs pods, Host is the operator's own
                          cluster, and External is any other. It can't be changed.
                        enum:
                        - Hosted
                        - Host
                        - External
                        type: string
                      version:
                        description: The Kubernetes version, such as v1.37.2. Hosted
                          needs it. For the other types only Cluster API reads it.
                        pattern: ^v[1-9](\.(0|[1-9][0-9]{0,3})){2}$
                        type: string
                    required:
                    - type
                    type: object
                    x-kubernetes-validations:
                    - message: hosted, hosting, move, replicas and rollout are only
                        for type Hosted
                      rule: self.type == 'Hosted' || !(has(self.hosted) || has(self.hosting)
                        || has(self.move) || has(self.replicas) || has(self.rollout))
                    - message: type Host needs host, and no other type takes it
                      rule: (self.type == 'Host') == has(self.host)
                    - message: type External needs external, and no other type takes
                        it
                      rule: (self.type == 'External') == has(self.external)
                    - message: a Hosted control plane always has the join objects
                      rule: self.type != 'Hosted' || !has(self.addJoinObjects) ||
                        !self.addJoinObjects
                required:
                - spec
                type: object
            required:
            - template
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
