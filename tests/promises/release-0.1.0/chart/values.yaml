policies:
  all: |
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata:
      name: no-maps
    spec:
      matchConstraints:
        objectSelector:
          matchLabels:
            for: no-maps
        resourceRules:
        - apiGroups:
          - ''
          apiVersions:
          - '*'
          operations:
          - '*'
          resources:
          - configmaps
      validations:
      - expression: 'false'
        message: no ConfigMaps
    ---
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata:
      name: no-maps
    spec:
      policyName: no-maps
      validationActions:
      - Deny
    ---
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata:
      name: no-accounts
    spec:
      matchConstraints:
        objectSelector:
          matchLabels:
            for: no-accounts
        resourceRules:
        - apiGroups:
          - ''
          apiVersions:
          - '*'
          operations:
          - '*'
          resources:
          - serviceaccounts
      validations:
      - expression: 'false'
        message: no ServiceAccounts
    ---
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata:
      name: no-accounts
    spec:
      policyName: no-accounts
      validationActions:
      - Deny
settings:
  deployment-mutate:
    enabled: false
  neoset-mutate:
    enabled: false
  neoset-validate:
    enabled: false
  nodemaintenance-validate:
    enabled: false
