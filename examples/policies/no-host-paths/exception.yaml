apiVersion: policies.kyverno.io/v1
kind: PolicyException
metadata:
  name: log-agent
spec:
  policyRefs:
    - name: no-host-paths
      kind: ValidatingPolicy
  matchConditions:
    - name: in-logging
      expression: object.metadata.namespace == 'logging'
