apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata:
  name: allowed-registries
policies: [policy.yaml]
resources: [objects.yaml]
results:
  - policy: allowed-registries
    isValidatingPolicy: true
    kind: Pod
    resources: [ours]
    result: pass
  - policy: allowed-registries
    isValidatingPolicy: true
    kind: Pod
    resources: [docker-hub, look-alike]
    result: fail
  - policy: allowed-registries
    isValidatingPolicy: true
    kind: Deployment
    resources: [foreign-init]
    result: fail
  - policy: allowed-registries-ephemeral
    isValidatingPolicy: true
    kind: Pod
    resources: [debugged]
    result: fail
