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
              canaries:
                default: 1
                description: How many control planes must have been upgraded to an
                  image before the others get it.
                format: int32
                maximum: 1000
                minimum: 0
                type: integer
              canarySelector:
                description: |-
                  The control planes that match it are taken first, and so are the canaries. The order is otherwise by namespace and name.
                  It is read once, when the rollout begins.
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
              dryRun:
                description: Only rehearses, and changes no control plane's spec or
                  pods. Setting it to false starts the rollout from the beginning.
                type: boolean
              gracePeriod:
                default: 2m
                description: How long a control plane may be unhealthy before it is
                  skipped or, during the soak, goes back.
                maxLength: 32
                pattern: ^(0|[0-9]{1,4}d|([0-9]+(s|m|h))+)$
                type: string
                x-kubernetes-validations:
                - message: must be more than 0
                  rule: self.matches('[1-9]')
              maintenanceWindow:
                description: The times at which either step of an upgrade may begin.
                  The default is any time. Going back and a dry run ignore it.
                properties:
                  days:
                    description: The days on which the window opens. The default is
                      every day.
                    items:
                      enum:
                      - Monday
                      - Tuesday
                      - Wednesday
                      - Thursday
                      - Friday
                      - Saturday
                      - Sunday
                      type: string
                    maxItems: 7
                    type: array
                    x-kubernetes-list-type: set
                  end:
                    description: When it closes, up to "24:00". A time before start
                      is on the next day.
                    maxLength: 5
                    pattern: ^(([01][0-9]|2[0-3]):[0-5][0-9]|24:00)$
                    type: string
                  start:
                    description: When the window opens, such as "22:00".
                    maxLength: 5
                    pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                    type: string
                  timeZone:
                    default: UTC
                    description: The name of a time zone in the IANA database, such
                      as Europe/Berlin.
                    maxLength: 64
                    type: string
                required:
                - end
                - start
                type: object
                x-kubernetes-validations:
                - message: start and end must differ
                  rule: self.start != self.end
              maxConcurrent:
                default: 3
                description: How many control planes are taken at a time, from the
                  rehearsal until the workers are upgraded.
                format: int32
                maximum: 50
                minimum: 1
                type: integer
              maxPerNode:
                default: 1
                description: How many of those may have a pod on the same node of
                  a hosting cluster.
                format: int32
                maximum: 50
                minimum: 1
                type: integer
              namespaces:
                description: |-
                  The namespaces to select from, or "*" for all. The default is this object's namespace, and the operator's allowRollout
                  setting must allow any other. It can't be changed.
                items:
                  maxLength: 63
                  pattern: ^([*]|[a-z0-9]([-a-z0-9]*[a-z0-9])?)$
                  type: string
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
              operatorImage:
                description: Keeps each control plane's spec.version, and gives it
                  the operator's present image and templates for that version.
                type: boolean
              paused:
                description: While it is true, no control plane begins either step.
                  Those in their soak are still watched, and can go back.
                type: boolean
              readyTimeout:
                default: 5m
                description: How long the replacement of a control plane's pods may
                  take, for each replica.
                maxLength: 32
                pattern: ^(0|[0-9]{1,4}d|([0-9]+(s|m|h))+)$
                type: string
                x-kubernetes-validations:
                - message: must be more than 0
                  rule: self.matches('[1-9]')
              selector:
                description: |-
                  Selects the Hosted control planes by their labels, once, when the rollout begins. An empty selector selects all. At most
                  1,000 may match. It can't be changed.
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
              skipWorkers:
                description: Leaves the workers to each control plane's owner, or
                  to hosted.cluster.workerUpgrades.
                type: boolean
              soak:
                default: 10m
                description: How long the operator must have seen a control plane
                  work on the new image before it takes the second step.
                maxLength: 32
                pattern: ^(0|[0-9]{1,4}d|([0-9]+(s|m|h))+)$
                type: string
              version:
                description: The Kubernetes version to upgrade to, such as v1.37.2.
                  Set either this or operatorImage. It can't be changed.
                pattern: ^v[1-9](\.(0|[1-9][0-9]{0,3})){2}$
                type: string
            required:
            - selector
            type: object
            x-kubernetes-validations:
            - message: selector can't be changed; create another rollout
              rule: self.selector == oldSelf.selector
            - message: namespaces can't be changed; create another rollout
              rule: has(self.namespaces) == has(oldSelf.namespaces) && (!has(self.namespaces)
                || self.namespaces == oldSelf.namespaces)
            - message: version can't be changed; create another rollout
              rule: has(self.version) == has(oldSelf.version) && (!has(self.version)
                || self.version == oldSelf.version)
            - message: a rollout can't become a dry run; pause it or delete it
              rule: '!has(self.dryRun) || !self.dryRun || has(oldSelf.dryRun) && oldSelf.dryRun'
            - message: give either version or operatorImage
              rule: has(self.version) != (has(self.operatorImage) && self.operatorImage)
          status:
            description: RolloutStatus is the progress of a rollout. After a restart,
              the operator resumes the rollout from it.
            properties:
              conditions:
                description: The conditions Progressing, Done and Halted.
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
              dryRun:
                description: True if this status is that of a dry run.
                type: boolean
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
                    hostingNodes:
                      description: The hosting cluster's nodes that have its pods,
                        during its turn. Those of another cluster have its address
                        as a prefix.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    image:
                      description: The image that the control plane is upgraded to.
                        It is set when its turn comes.
                      type: string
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
                    soakedSeconds:
                      description: How much of the soak has passed. It rises in steps
                        of a tenth of the soak.
                      format: int64
                      type: integer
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
