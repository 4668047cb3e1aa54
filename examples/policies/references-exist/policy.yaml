# Otherwise the Deployment is stored, and its Pods are refused where nobody looks.
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata:
  name: references-exist
spec:
  validationActions: [Deny]
  matchConstraints:
    resourceRules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deployments]
  variables:
    - name: account
      expression: object.spec.template.spec.?serviceAccountName.orValue('')
    - name: priority
      expression: object.spec.template.spec.?priorityClassName.orValue('')
  validations:
    - expression: >-
        variables.account == '' ||
        dyn(resource.Get('v1', 'serviceaccounts', request.namespace, variables.account)) != null
      messageExpression: "'there is no ServiceAccount ' + variables.account"
    - expression: >-
        variables.priority == '' ||
        dyn(resource.Get('scheduling.k8s.io/v1', 'priorityclasses', '', variables.priority)) != null
      messageExpression: "'there is no PriorityClass ' + variables.priority"
