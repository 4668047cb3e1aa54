# Each host of an Ingress has a certificate.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: ingress-needs-tls
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [networking.k8s.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [ingresses]
  validations:
    - expression: >-
        object.spec.?rules.orValue([]).all(rule, has(rule.host) &&
        object.spec.?tls.orValue([]).exists(tls, tls.?hosts.orValue([]).exists(host,
        host == rule.host || host.startsWith('*.') && host == '*' + rule.host.find('[.].*'))))
      message: each rule needs a host that is listed under spec.tls
    - expression: "!has(object.spec.defaultBackend) || size(object.spec.?tls.orValue([])) > 0"
      message: a default backend needs spec.tls
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: ingress-needs-tls
spec:
  policyName: ingress-needs-tls
  validationActions: [Deny]
