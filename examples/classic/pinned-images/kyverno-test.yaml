apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata:
  name: pinned-images
policies: [policy.yaml]
resources: [objects.yaml]
results:
  - policy: pinned-images
    rule: not-latest
    kind: Pod
    resources: [pinned]
    result: pass
  - policy: pinned-images
    rule: not-latest
    kind: Pod
    resources: [floating]
    result: fail
