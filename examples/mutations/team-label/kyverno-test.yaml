apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata:
  name: team-label
policies: [policy.yaml]
resources: [objects.yaml]
variables: values.yaml
results:
  - policy: team-label
    isMutatingPolicy: true
    kind: Pod
    resources: [shop/cart]
    patchedResources: patched.yaml
    result: pass
  - policy: team-label
    isMutatingPolicy: true
    kind: Pod
    resources: [sandbox/stray]
    result: skip
