# Each workload says who owns it. The labels are a parameter.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: required-labels
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deployments, statefulsets, daemonsets]
      - apiGroups: [batch]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [cronjobs]
  paramKind: {apiVersion: v1, kind: ConfigMap}
  variables:
    - name: missing
      expression: params.data.labels.split(',').filter(l, !(l in object.metadata.?labels.orValue({})))
  validations:
    - expression: size(variables.missing) == 0
      messageExpression: "'these labels are required: ' + variables.missing.join(', ')"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: required-labels
spec:
  policyName: required-labels
  validationActions: [Deny]
  paramRef: {name: required-labels, namespace: default, parameterNotFoundAction: Deny}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: required-labels
  namespace: default
data:
  labels: team,app.kubernetes.io/name
