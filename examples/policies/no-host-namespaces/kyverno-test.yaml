apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata:
  name: no-host-namespaces
policies: [policy.yaml]
resources: [objects.yaml]
results:
  - policy: no-host-namespaces
    isValidatingPolicy: true
    kind: Pod
    resources: [apart]
    result: pass
  - policy: no-host-namespaces
    isValidatingPolicy: true
    kind: Pod
    resources: [host-network]
    result: fail
  - policy: no-host-namespaces
    isValidatingPolicy: true
    kind: Deployment
    resources: [host-pid]
    result: fail
