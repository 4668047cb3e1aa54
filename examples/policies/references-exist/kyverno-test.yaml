apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata:
  name: references-exist
policies: [policy.yaml]
resources: [objects.yaml]
context: context.yaml
results:
  - policy: references-exist
    isValidatingPolicy: true
    kind: Deployment
    resources: [both, neither]
    result: pass
  - policy: references-exist
    isValidatingPolicy: true
    kind: Deployment
    resources: [no-account, no-class]
    result: fail
