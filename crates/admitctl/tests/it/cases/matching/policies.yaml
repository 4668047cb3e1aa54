apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: owned-in-production}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
    excludeResourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: [configmaps], resourceNames: [scratch]}
    namespaceSelector: {matchLabels: {stage: production}}
    objectSelector:
      matchExpressions: [{key: temporary, operator: DoesNotExist}]
  validations:
    - expression: has(object.data.owner)
      message: name an owner
---
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: short-names}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE], resources: ["*"], scope: Namespaced}
  validations:
    - {expression: size(object.metadata.name) <= 12, message: the name is too long}
