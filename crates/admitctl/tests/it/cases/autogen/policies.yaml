apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: no-latest}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  validations:
    - expression: object.spec.containers.all(c, !c.image.endsWith(':latest'))
      message: pin each image
---
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: own-registry}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  autogen:
    podControllers: {controllers: [cronjobs]}
  validations:
    - expression: object.spec.containers.all(c, image(c.image).registry() == 'registry.example')
      message: use registry.example
---
apiVersion: policies.kyverno.io/v1
kind: MutatingPolicy
metadata: {name: no-token}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: "Object{spec: Object.spec{automountServiceAccountToken: false}}"
