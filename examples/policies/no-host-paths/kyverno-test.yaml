apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata:
  name: no-host-paths
policies: [policy.yaml]
resources: [objects.yaml]
exceptions: [exception.yaml]
results:
  - policy: no-host-paths
    isValidatingPolicy: true
    kind: Pod
    resources: [scratch]
    result: pass
  - policy: no-host-paths
    isValidatingPolicy: true
    kind: Pod
    resources: [snoop]
    result: fail
  - policy: no-host-paths
    isValidatingPolicy: true
    kind: Deployment
    resources: [snoops]
    result: fail
  - policy: no-host-paths
    isValidatingPolicy: true
    kind: Pod
    resources: [log-agent]
    result: skip
