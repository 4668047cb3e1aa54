apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: small-data}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
  matchConditions:
    - {name: not-generated, expression: "!object.metadata.name.startsWith('generated-')"}
  variables:
    - {name: keys, expression: "object.?data.orValue({}).size()"}
  validations:
    - expression: variables.keys <= 2
      messageExpression: "'it has ' + string(variables.keys) + ' keys, and 2 are allowed'"
      reason: Forbidden
    - expression: "!has(object.data) || !('password' in object.data)"
  auditAnnotations:
    - {key: keys, valueExpression: string(variables.keys)}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: small-data}
spec:
  policyName: small-data
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: owner-is-fixed}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [configmaps]}
  validations:
    - expression: object.data.owner == oldObject.data.owner
      message: the owner cannot change
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: owner-is-fixed}
spec:
  policyName: owner-is-fixed
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: unbound}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
  validations:
    - expression: has(object.data.owner)
      message: name an owner
