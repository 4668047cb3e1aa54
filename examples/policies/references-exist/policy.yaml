# Otherwise the workload is stored, and its Pods are refused where nobody looks. Only a reference
# that the write sets or changes counts, so a workload whose ServiceAccount is gone can be scaled down.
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
        resources: [deployments, statefulsets, daemonsets]
      - apiGroups: [batch]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [jobs, cronjobs]
  variables:
    - name: pod
      expression: object.spec.?jobTemplate.?spec.orValue(object.spec).template.spec
    - name: oldPod
      expression: >-
        request.operation == 'CREATE' ? dyn({}) :
        oldObject.spec.?jobTemplate.?spec.orValue(oldObject.spec).template.spec
    - name: account
      expression: variables.pod.?serviceAccountName.orValue('')
    - name: priority
      expression: variables.pod.?priorityClassName.orValue('')
  validations:
    - expression: >-
        variables.account in ['', variables.oldPod.?serviceAccountName.orValue('')] ||
        dyn(resource.Get('v1', 'serviceaccounts', request.namespace, variables.account)) != null
      messageExpression: "'there is no ServiceAccount ' + variables.account"
    - expression: >-
        variables.priority in ['', variables.oldPod.?priorityClassName.orValue('')] ||
        dyn(resource.Get('scheduling.k8s.io/v1', 'priorityclasses', '', variables.priority)) != null
      messageExpression: "'there is no PriorityClass ' + variables.priority"
