# Written by `make generate` from pkg/apis.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.20.1
    helm.sh/resource-policy: keep
  name: nacellemoves.controlplane.cluster.x-k8s.io
spec:
  group: controlplane.cluster.x-k8s.io
  names:
    kind: NacelleMove
    listKind: NacelleMoveList
    plural: nacellemoves
    singular: nacellemove
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          NacelleMove is a management move. It moves the Cluster API objects and the control planes of its own namespace to another
          management cluster.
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
            description: MoveSpec says which management cluster the namespace's objects
              move to.
            properties:
              dryRun:
                description: Lists the objects that would move, and moves nothing.
                  Setting it to false starts the move.
                type: boolean
              sourceEndpoint:
                description: |-
                  The HOST:PORT at which the target reaches this cluster's API. The target needs it to manage Hosted control planes
                  whose pods stay in this cluster. The default is the address in this cluster's cluster-info ConfigMap.
                maxLength: 260
                type: string
              target:
                description: The new management cluster. It can't be changed.
                properties:
                  cluster:
                    description: The name of a Cluster in this namespace to use as
                      the target. Set either this or kubeconfigSecret.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  kubeconfigSecret:
                    description: An admin kubeconfig for the target. Set either this
                      or cluster.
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
                type: object
                x-kubernetes-validations:
                - message: give either cluster or kubeconfigSecret
                  rule: has(self.cluster) != has(self.kubeconfigSecret)
            required:
            - target
            type: object
            x-kubernetes-validations:
            - message: target can't be changed
              rule: self.target == oldSelf.target
            - message: a move can't become a dry run; delete it to call it off
              rule: '!has(self.dryRun) || !self.dryRun || has(oldSelf.dryRun) && oldSelf.dryRun'
          status:
            description: MoveStatus is the progress of a management move. After a
              restart, the operator resumes the move from it.
            properties:
              conditions:
                description: The conditions Done and Failed. Each is true in the phase
                  of its name.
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
              failure:
                description: Why the move was rolled back.
                type: string
              message:
                description: What the current phase is waiting for, or how the move
                  ended.
                type: string
              objects:
                description: The objects that move, with owners before their dependents.
                items:
                  properties:
                    apiVersion:
                      description: The object's API group and version.
                      type: string
                    kind:
                      description: The object's kind.
                      type: string
                    name:
                      description: The object's name.
                      type: string
                    stays:
                      description: True if the object is copied but not deleted from
                        this cluster, because another namespace uses it.
                      type: boolean
                  required:
                  - apiVersion
                  - kind
                  - name
                  type: object
                type: array
              phase:
                description: |-
                  The current phase. A move goes through Waiting, Installing, Checking, Copying, Verifying, Deleting, Unpausing and
                  Done. The other phases are DryRun, RollingBack and Failed.
                type: string
              sourceCanBeDeleted:
                description: |-
                  True if this cluster no longer hosts or manages any control plane, and has none of Metal3's hosts or pools, in any
                  namespace. It is set in phase Done.
                type: boolean
              stillHosted:
                description: The control planes of this namespace that still have
                  pods or forwarders in this cluster. It is set in phase Done.
                items:
                  type: string
                type: array
              stuckSince:
                description: The time since which the current phase has been blocked.
                format: date-time
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
