apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata:
  name: no-latest-tag
policies: [policy.yaml]
resources: [objects.yaml]
results:
  - policy: no-latest-tag
    isValidatingPolicy: true
    kind: Pod
    resources: [tagged, by-digest]
    result: pass
  - policy: no-latest-tag
    isValidatingPolicy: true
    kind: Pod
    resources: [latest]
    result: fail
  - policy: no-latest-tag
    isValidatingPolicy: true
    kind: Deployment
    resources: [only-a-port]
    result: fail
  - policy: no-latest-tag-ephemeral
    isValidatingPolicy: true
    kind: Pod
    resources: [debugged]
    result: fail
