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
metadata: {name: warns}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
  validationActions: [Warn]
  validations:
    - {expression: "object.metadata.name != 'warns'", message: it breaks warns}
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
kind: ValidatingPolicy
metadata: {name: raised-to-deny}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
  validationActions: [Audit]
  validations:
    - {expression: "object.metadata.name != 'raised-to-deny'", message: it breaks raised-to-deny}
---
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: lowered-to-warn}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
  validationActions: [Deny]
  validations:
    - {expression: "object.metadata.name != 'lowered-to-warn'", message: it breaks lowered-to-warn}
