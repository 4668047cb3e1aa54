apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: owned}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
  validations:
    - expression: has(object.data.owner)
      message: name an owner
---
apiVersion: policies.kyverno.io/v1
kind: PolicyException
metadata: {name: legacy, namespace: platform}
spec:
  policyRefs: [{name: owned, kind: ValidatingPolicy}]
  matchConditions:
    - {name: by-name, expression: "object.metadata.name == 'legacy'"}
---
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: described}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
  validations:
    - {expression: has(object.data.description), message: describe it}
---
apiVersion: policies.kyverno.io/v1
kind: PolicyException
metadata: {name: expired, namespace: platform}
spec:
  policyRefs: [{name: described, kind: ValidatingPolicy}]
  matchConditions:
    - {name: by-name, expression: "object.metadata.name == 'expired'"}
  expiresAt: "2020-01-01T00:00:00Z"
---
apiVersion: policies.kyverno.io/v1
kind: PolicyException
metadata: {name: until-later, namespace: platform}
spec:
  policyRefs: [{name: described, kind: ValidatingPolicy}]
  matchConditions:
    - {name: by-name, expression: "object.metadata.name == 'until-later'"}
  expiresAt: "2999-01-01T00:00:00Z"
---
apiVersion: policies.kyverno.io/v1
kind: PolicyException
metadata: {name: stray, namespace: platform}
spec:
  policyRefs: [{name: misspelt, kind: ValidatingPolicy}]
  matchConditions:
    - {name: by-name, expression: "object.metadata.name == 'stray'"}
