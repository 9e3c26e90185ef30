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
        description: NacelleMove moves the Cluster API objects and the control planes
          of its own namespace to another management cluster.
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
            description: MoveSpec says where the namespace goes.
            properties:
              dryRun:
                description: Only lists what would move. Turning it off starts the
                  move.
                type: boolean
              sourceEndpoint:
                description: HOST:PORT at which the target reaches this cluster's
                  API, to manage Hosted pods that stay. By default, what this cluster
                  tells joining nodes.
                maxLength: 260
                type: string
              target:
                description: The new management cluster. It can't be changed.
                properties:
                  cluster:
                    description: A Cluster in this namespace.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  kubeconfigSecret:
                    description: An admin's kubeconfig.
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
            description: MoveStatus is also the record from which a move resumes.
            properties:
              failure:
                description: Why the move was rolled back.
                type: string
              message:
                description: What the phase waits for, or how the move ended.
                type: string
              objects:
                description: What moves, owners first.
                items:
                  properties:
                    apiVersion:
                      description: Its group and version.
                      type: string
                    kind:
                      description: Its kind.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    stays:
                      description: It is copied and also stays, as another namespace
                        uses it.
                      type: boolean
                  required:
                  - apiVersion
                  - kind
                  - name
                  type: object
                type: array
              phase:
                description: Waiting, Installing, Checking, Copying, Verifying, Deleting,
                  Unpausing and Done; or DryRun, RollingBack or Failed.
                type: string
              sourceCanBeDeleted:
                description: 'When it is Done: whether this cluster neither hosts
                  nor manages any control plane, in any namespace.'
                type: boolean
              stillHosted:
                description: 'When it is Done: the control planes of this namespace
                  whose pods or forwarders are still in this cluster.'
                items:
                  type: string
                type: array
              stuckSince:
                description: Since when the phase has been held up.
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
