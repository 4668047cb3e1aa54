# A LoadBalancer costs money, and is open to the internet unless someone takes care.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: no-load-balancer
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [services]
  validations:
    - expression: object.spec.?type.orValue('ClusterIP') != 'LoadBalancer'
      message: a Service may not be a LoadBalancer. Use the shared Ingress
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: no-load-balancer
spec:
  policyName: no-load-balancer
  validationActions: [Deny]
