apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata:
  name: registry-mirror
policies: [policy.yaml]
resources: [objects.yaml]
results:
  - policy: registry-mirror
    isMutatingPolicy: true
    kind: Pod
    resources: [web]
    patchedResources: patched.yaml
    result: pass
