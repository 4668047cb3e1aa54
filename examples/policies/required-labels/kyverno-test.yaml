apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata:
  name: required-labels
policies: [policy.yaml]
resources: [objects.yaml]
results:
  - policy: required-labels
    isValidatingAdmissionPolicy: true
    kind: Deployment
    resources: [owned]
    result: pass
  - policy: required-labels
    isValidatingAdmissionPolicy: true
    kind: Deployment
    resources: [no-team, no-labels]
    result: fail
