# It would deny admitctl's own Namespace and ConfigMaps.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: owned
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps, namespaces]}
  validations:
    - expression: object.metadata.?labels.?owner.hasValue()
      message: owned says no
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: owned
spec:
  policyName: owned
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: paused
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
  validations:
    - expression: "!object.?data.?paused.hasValue()"
      message: paused says no
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: paused
spec:
  policyName: paused
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: forbidden-key
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
  paramKind: {apiVersion: v1, kind: ConfigMap}
  validations:
    - expression: "!(params.data.key in object.?data.orValue({}))"
      message: forbidden-key says no
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: forbidden-key
spec:
  policyName: forbidden-key
  validationActions: [Deny]
  paramRef: {name: forbidden-key, namespace: default, parameterNotFoundAction: Deny}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: forbidden-key, namespace: default, labels: {owner: platform}}
data: {key: password}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: few-keys
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
  paramKind: {apiVersion: example.com/v1, kind: Quota}
  validations:
    - expression: size(object.?data.orValue({})) <= params.keys
      message: few-keys says no
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: few-keys
spec:
  policyName: few-keys
  validationActions: [Deny]
  paramRef: {name: most, parameterNotFoundAction: Deny}
---
apiVersion: example.com/v1
kind: Quota
metadata: {name: most}
keys: 2
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: quotas.example.com
spec:
  group: example.com
  scope: Cluster
  names: {kind: Quota, plural: quotas}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
