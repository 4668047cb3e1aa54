# The scheduler needs requests, and a node needs a limit on memory.
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata:
  name: requests-and-limits
spec:
  validationActions: [Deny]
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods]
  variables:
    - name: containers
      expression: object.spec.containers + object.spec.?initContainers.orValue([])
  validations:
    - expression: >-
        variables.containers.all(c, ['cpu', 'memory'].all(r, r in c.?resources.?requests.orValue({})))
      message: each container must request cpu and memory
    - expression: variables.containers.all(c, c.?resources.?limits.?memory.hasValue())
      message: each container must have a memory limit
