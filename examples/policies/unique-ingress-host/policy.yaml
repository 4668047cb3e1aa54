# No two Ingresses serve one host. A lookup only reads, so two made at the same moment can both pass.
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata:
  name: unique-ingress-host
spec:
  validationActions: [Deny]
  matchConstraints:
    resourceRules:
      - apiGroups: [networking.k8s.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [ingresses]
  variables:
    - name: hosts
      expression: object.spec.?rules.orValue([]).filter(r, has(r.host)).map(r, r.host)
    - name: rivals
      expression: >-
        dyn(resource.List('networking.k8s.io/v1', 'ingresses', '')).items.filter(other,
        other.spec.?rules.orValue([]).exists(r, r.?host.orValue('') in variables.hosts) &&
        (other.metadata.namespace != request.namespace || other.metadata.name != object.metadata.name))
  validations:
    - expression: size(variables.rivals) == 0
      messageExpression: >-
        'the Ingress ' + variables.rivals[0].metadata.namespace + '/' +
        variables.rivals[0].metadata.name + ' has that host already'
