# No two Ingresses serve one host. A lookup only reads, so two made at the same moment can both pass.
# Only a host that the write adds counts, so an Ingress that already shares one can still be edited.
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
    - name: oldHosts
      expression: >-
        request.operation == 'CREATE' ? [] :
        oldObject.spec.?rules.orValue([]).filter(r, has(r.host)).map(r, r.host)
    - name: newHosts
      expression: >-
        object.spec.?rules.orValue([]).filter(r, has(r.host) && !(r.host in variables.oldHosts)).map(r, r.host)
    - name: duplicates
      expression: >-
        dyn(resource.List('networking.k8s.io/v1', 'ingresses', '')).items.filter(other,
        other.spec.?rules.orValue([]).exists(r, r.?host.orValue('') in variables.newHosts) &&
        (other.metadata.namespace != request.namespace || other.metadata.name != object.metadata.name))
  validations:
    - expression: size(variables.newHosts) == 0 || size(variables.duplicates) == 0
      messageExpression: >-
        'the Ingress ' + variables.duplicates[0].metadata.namespace + '/' +
        variables.duplicates[0].metadata.name + ' has that host already'
