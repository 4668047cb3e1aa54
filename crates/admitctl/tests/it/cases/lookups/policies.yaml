apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: account-exists}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
  validations:
    - expression: resource.Get('v1', 'serviceaccounts', object.metadata.namespace, object.data.account) != null
      message: the account does not exist
---
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: unique-account}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
  validations:
    - expression: resource.List('v1', 'configmaps', '').items.all(it, it.data.account != object.data.account)
      message: another ConfigMap has this account
---
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: team-namespace}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
  validations:
    - {expression: has(namespaceObject.metadata.labels.team), message: the namespace has no team}
---
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: freeze}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
  validations:
    - expression: "!has(object.data.until) || time.now() < timestamp(object.data.until)"
      message: its time is over
