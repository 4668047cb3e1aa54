apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata:
  name: no-privileged
policies: [policy.yaml]
resources: [objects.yaml]
results:
  - policy: no-privileged
    isValidatingPolicy: true
    kind: Pod
    resources: [plain, says-no]
    result: pass
  - policy: no-privileged
    isValidatingPolicy: true
    kind: Pod
    resources: [privileged]
    result: fail
  - policy: no-privileged
    isValidatingPolicy: true
    kind: Deployment
    resources: [privileged-init]
    result: fail
  - policy: no-privileged-ephemeral
    isValidatingPolicy: true
    kind: Pod
    resources: [debugged]
    result: fail
