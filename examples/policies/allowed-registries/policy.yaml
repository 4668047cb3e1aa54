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
---
# `kubectl debug` adds a container through a subresource. Naming one turns autogen off, so it has a
# policy of its own. An ephemeral container cannot be removed, so only a new one counts.
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata:
  name: allowed-registries-ephemeral
spec:
  validationActions: [Deny]
  autogen:
    podControllers: {controllers: []}
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods, pods/ephemeralcontainers]
  variables:
    - name: containers
      expression: >-
        object.spec.?ephemeralContainers.orValue([]).filter(c, request.operation == 'CREATE' ||
        !oldObject.spec.?ephemeralContainers.orValue([]).exists(old, old.name == c.name))
    - name: registries
      expression: "['registry.example.com', 'registry.k8s.io']"
    - name: foreign
      expression: >-
        variables.containers.map(c, c.image).filter(i, !(image(i).registry() in variables.registries))
  validations:
    - expression: size(variables.foreign) == 0
      messageExpression: >-
        variables.foreign.join(', ') + ' must come from ' + variables.registries.join(' or ')
