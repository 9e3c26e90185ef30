# Written by `make generate` from pkg/apis.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.20.1
    helm.sh/resource-policy: keep
  name: nacellerollouts.controlplane.cluster.x-k8s.io
spec:
  group: controlplane.cluster.x-k8s.io
  names:
    kind: NacelleRollout
    listKind: NacelleRolloutList
    plural: nacellerollouts
    singular: nacellerollout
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
          NacelleRollout upgrades a set of Hosted control planes, a few at a time. It rehearses each upgrade on a copy of the
          control plane, and halts if one gets worse.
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
            description: RolloutSpec says which control planes to upgrade, to what,
              and how fast.
            properties:
              dryRun:
                description: Only rehearses, and changes no control plane.
                type: boolean
              operatorImage:
                description: Keeps each control plane's spec.version, and gives it
                  the operator's present image and templates for that version.
                type: boolean
              paused:
                description: Starts no further control plane while it is true.
                type: boolean
              selector:
                description: Selects the control planes by their labels.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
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
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              version:
                description: The Kubernetes version to upgrade to, such as v1.37.2.
                  Set either this or operatorImage.
                pattern: ^v[1-9](\.(0|[1-9][0-9]{0,3})){2}$
                type: string
            required:
            - selector
            type: object
          status:
            description: RolloutStatus is the progress of a rollout. After a restart,
              the operator resumes the rollout from it.
            properties:
              conditions:
                description: The rollout's conditions.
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
              message:
                description: One line on the progress, or on why the rollout is waiting
                  or has halted.
                type: string
              observedGeneration:
                description: The metadata.generation that this status describes.
                format: int64
                type: integer
              phase:
                description: Progressing, Waiting, Paused, Halted or Done.
                type: string
              tenants:
                description: The selected control planes, in the order in which they
                  are taken.
                items:
                  properties:
                    canary:
                      description: True if the other control planes wait for this
                        one.
                      type: boolean
                    message:
                      description: What the phase is waiting for, or why the control
                        plane ended in it.
                      type: string
                    name:
                      description: The control plane's name.
                      type: string
                    namespace:
                      description: The control plane's namespace.
                      type: string
                    phase:
                      description: |-
                        It goes through Pending, Rehearsing, ReplacingImage, Soaking, RaisingVersion and UpgradingNodes, or turns to GoingBack.
                        It ends as Upgraded, Rehearsed, Skipped, WentBack or Failed.
                      type: string
                    since:
                      description: When the phase began.
                      format: date-time
                      type: string
                  required:
                  - name
                  - namespace
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
