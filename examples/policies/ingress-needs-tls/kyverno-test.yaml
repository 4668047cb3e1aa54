apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata:
  name: ingress-needs-tls
policies: [policy.yaml]
resources: [objects.yaml]
results:
  - policy: ingress-needs-tls
    isValidatingAdmissionPolicy: true
    kind: Ingress
    resources: [secure, wildcard]
    result: pass
  - policy: ingress-needs-tls
    isValidatingAdmissionPolicy: true
    kind: Ingress
    resources: [plain, other-host, default-backend]
    result: fail
