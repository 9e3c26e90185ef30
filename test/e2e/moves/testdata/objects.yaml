# Objects for the import of an older cluster. The first three are of APIs that became stable in its version.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: kept}
spec: {selectors: [{cel: {expression: device.driver == "example.test"}}]}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: kept}
spec: {devices: {requests: [{name: one, exactly: {deviceClassName: kept}}]}}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttributesClass
metadata: {name: kept}
driverName: example.test
parameters: {speed: high}
---
apiVersion: v1
kind: Secret
metadata: {name: kept}
stringData: {key: value}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: kept}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE], resources: [deployments]}]}
  validations: [{expression: object.spec.replicas < 100}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: kept}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: kept}
spec:
  schedule: "@daily"
  suspend: true
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: job, image: "lab.test/busybox:1"}]}}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.test}
spec:
  group: example.test
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: {type: string}}}}}
