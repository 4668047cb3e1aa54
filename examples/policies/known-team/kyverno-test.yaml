apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata:
  name: known-team
policies: [policy.yaml]
resources: [objects.yaml]
context: context.yaml
results:
  - policy: known-team
    isValidatingPolicy: true
    kind: Namespace
    resources: [shop]
    result: pass
  - policy: known-team
    isValidatingPolicy: true
    kind: Namespace
    resources: [typo]
    result: fail
  - policy: known-team
    isValidatingPolicy: true
    kind: Namespace
    resources: [unowned]
    result: skip
