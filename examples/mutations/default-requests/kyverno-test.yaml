apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata:
  name: default-requests
policies: [policy.yaml]
resources: [objects.yaml]
results:
  - policy: default-requests
    isMutatingPolicy: true
    kind: Pod
    resources: [partial]
    patchedResources: patched.yaml
    result: pass
  - policy: default-requests
    isMutatingPolicy: true
    kind: Deployment
    resources: [bare]
    patchedResources: patched.yaml
    result: pass
