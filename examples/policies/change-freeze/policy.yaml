# No Deployment, StatefulSet or DaemonSet in production changes its Pods over the holidays. A test
# file cannot set the clock, so try it with `admitctl check --now`.
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata:
  name: change-freeze
spec:
  validationActions: [Deny]
  matchConstraints:
    resourceRules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deployments, statefulsets, daemonsets]
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: production}
  variables:
    - name: today
      expression: time.now()
  validations:
    - expression: >-
        variables.today.getMonth() != 11 || variables.today.getDate() < 20 ||
        oldObject != null && object.spec.template == oldObject.spec.template
      message: production is frozen from 20 December until the new year
