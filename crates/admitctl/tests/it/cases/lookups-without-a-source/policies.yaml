apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: account-exists}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
  validations:
    - expression: resource.Get('v1', 'serviceaccounts', object.metadata.namespace, object.data.account) != null
