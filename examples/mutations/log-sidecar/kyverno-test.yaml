apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata:
  name: log-sidecar
policies: [policy.yaml]
resources: [objects.yaml]
results:
  - policy: log-sidecar
    isMutatingPolicy: true
    kind: Deployment
    resources: [shipped]
    patchedResources: patched.yaml
    result: pass
  - policy: log-sidecar
    isMutatingPolicy: true
    kind: Pod
    resources: [quiet]
    result: skip
