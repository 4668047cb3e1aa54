# A hostPath volume opens the node's files to a Pod. The log agent needs one.
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata:
  name: no-host-paths
spec:
  validationActions: [Deny]
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods]
  validations:
    - expression: object.spec.?volumes.orValue([]).all(v, !has(v.hostPath))
      message: hostPath volumes are not allowed
