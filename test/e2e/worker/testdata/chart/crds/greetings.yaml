apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: greetings.lab.test
spec:
  group: lab.test
  scope: Namespaced
  names: {plural: greetings, kind: Greeting}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object}
