# An image with no tag is `latest` too.
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata:
  name: no-latest-tag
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
        variables.containers.all(c, image(c.image).containsDigest() || image(c.image).tag() != 'latest')
      message: give each image a tag other than latest, or a digest
---
# `kubectl debug` adds a container through a subresource. Naming one turns autogen off, so it has a
# policy of its own. An ephemeral container cannot be removed, so only a new one counts.
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata:
  name: no-latest-tag-ephemeral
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
  validations:
    - expression: >-
        variables.containers.all(c, image(c.image).containsDigest() || image(c.image).tag() != 'latest')
      message: give each image a tag other than latest, or a digest
