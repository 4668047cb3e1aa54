apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata:
  name: unique-ingress-host
policies: [policy.yaml]
resources: [objects.yaml]
context: context.yaml
results:
  - policy: unique-ingress-host
    isValidatingPolicy: true
    kind: Ingress
    resources: [shop, blog]
    result: pass
  - policy: unique-ingress-host
    isValidatingPolicy: true
    kind: Ingress
    resources: [second-shop]
    result: fail
