apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata:
  name: requests-and-limits
policies: [policy.yaml]
resources: [objects.yaml]
results:
  - policy: requests-and-limits
    isValidatingPolicy: true
    kind: Pod
    resources: [sized]
    result: pass
  - policy: requests-and-limits
    isValidatingPolicy: true
    kind: Pod
    resources: [no-limit]
    result: fail
  - policy: requests-and-limits
    isValidatingPolicy: true
    kind: Deployment
    resources: [unsized]
    result: fail
