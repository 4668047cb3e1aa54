apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: key-limit}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
  paramKind: {apiVersion: v1, kind: ConfigMap}
  validations:
    - expression: size(object.data) <= int(params.data.limit)
      messageExpression: "params.metadata.name + ' allows ' + params.data.limit + ' keys'"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: by-name}
spec:
  policyName: key-limit
  validationActions: [Deny]
  paramRef: {name: loose, namespace: limits, parameterNotFoundAction: Deny}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: by-selector}
spec:
  policyName: key-limit
  validationActions: [Warn]
  paramRef: {selector: {matchLabels: {tier: strict}}, namespace: limits, parameterNotFoundAction: Allow}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: from-the-cluster}
spec:
  policyName: key-limit
  validationActions: [Deny]
  paramRef: {name: local-limit, parameterNotFoundAction: Deny}
  matchResources:
    objectSelector: {matchLabels: {limit: local}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: loose, namespace: limits}
data: {limit: "2"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: strict, namespace: limits, labels: {tier: strict}}
data: {limit: "1"}
