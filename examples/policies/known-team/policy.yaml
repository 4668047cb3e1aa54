# A Namespace's team is one of the keys of the ConfigMap default/teams, which changes with no deploy.
# Only a team that the write sets or changes counts, so a Namespace can outlive its team.
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata:
  name: known-team
spec:
  validationActions: [Deny]
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [namespaces]
  matchConditions:
    - name: names-a-team
      expression: object.metadata.?labels.?team.hasValue()
    - name: changes-the-team
      expression: >-
        request.operation == 'CREATE' || object.metadata.?labels.?team != oldObject.metadata.?labels.?team
  variables:
    - name: teams
      expression: resource.Get('v1', 'configmaps', 'default', 'teams').?data.orValue({})
  validations:
    - expression: object.metadata.labels.team in variables.teams
      messageExpression: "'the ConfigMap default/teams has no team ' + object.metadata.labels.team"
