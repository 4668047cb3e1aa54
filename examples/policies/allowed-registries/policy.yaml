# Images come from registries that you control. A rule for Pods covers their controllers too.
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata:
  name: allowed-registries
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
    - name: registries
      expression: "['registry.example.com', 'registry.k8s.io']"
    - name: foreign
      expression: >-
        variables.containers.map(c, c.image).filter(i, !(image(i).registry() in variables.registries))
  validations:
    - expression: size(variables.foreign) == 0
      messageExpression: >-
        variables.foreign.join(', ') + ' must come from ' + variables.registries.join(' or ')
