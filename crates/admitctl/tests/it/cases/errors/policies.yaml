apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: kubernetes-fail}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
  failurePolicy: Fail
  matchConditions:
    - {name: by-name, expression: "object.metadata.name == 'kubernetes-fail'"}
  validations:
    - {expression: "object.data.absent == 'x'"}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: kubernetes-fail}
spec:
  policyName: kubernetes-fail
  validationActions: [Deny]
---
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: kyverno-fail}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
  failurePolicy: Fail
  matchConditions:
    - {name: by-name, expression: "object.metadata.name == 'kyverno-fail'"}
  validations:
    - {expression: "object.data.absent == 'x'"}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: kubernetes-ignore}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
  failurePolicy: Ignore
  matchConditions:
    - {name: by-name, expression: "object.metadata.name == 'kubernetes-ignore'"}
  validations:
    - {expression: "object.data.absent == 'x'"}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: kubernetes-ignore}
spec:
  policyName: kubernetes-ignore
  validationActions: [Deny]
---
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: kyverno-ignore}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
  failurePolicy: Ignore
  matchConditions:
    - {name: by-name, expression: "object.metadata.name == 'kyverno-ignore'"}
  validations:
    - {expression: "object.data.absent == 'x'"}
---
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: broken-message}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
  validations:
    - expression: object.metadata.name != 'broken-message'
      messageExpression: object.data.absent
      message: the plain message
---
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: broken-condition}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
  matchConditions:
    - {name: absent, expression: "object.metadata.name == 'broken-condition' && object.data.absent == 'x'"}
  validations:
    - expression: "true"
---
apiVersion: policies.kyverno.io/v1
kind: MutatingPolicy
metadata: {name: broken-patch}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
  matchConditions:
    - {name: by-name, expression: "object.metadata.name == 'broken-patch'"}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: "[JSONPatch{op: 'add', path: '/metadata/labels/team', value: 'retail'}]"
