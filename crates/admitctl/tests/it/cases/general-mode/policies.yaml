apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: denies}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
  validationActions: [Deny]
  validations:
    - {expression: "object.metadata.name != 'denies'", message: it breaks denies}
---
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: audits}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
  validationActions: [Audit]
  validations:
    - {expression: "object.metadata.name != 'audits'", message: it breaks audits}
---
apiVersion: policies.kyverno.io/v1
kind: MutatingPolicy
metadata: {name: add-label}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: "Object{metadata: Object.metadata{labels: {'managed': 'yes'}}}"
