apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata:
  name: no-load-balancer
policies: [policy.yaml]
resources: [objects.yaml]
results:
  - policy: no-load-balancer
    isValidatingAdmissionPolicy: true
    kind: Service
    resources: [inside]
    result: pass
  - policy: no-load-balancer
    isValidatingAdmissionPolicy: true
    kind: Service
    resources: [outside]
    result: fail
