apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: syntax-error}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
  validations:
    - expression: object.data.size( > 1
---
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: unknown-key}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
  validatons: []
---
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: any-resource}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
  validations:
    - expression: resource.Get('v1', object.data.resource, 'shop', 'token') != null
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: orphan}
spec:
  policyName: absent
  validationActions: [Deny]
