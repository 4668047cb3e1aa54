apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata:
  name: no-new-cluster-admins
policies: [policy.yaml]
resources: [objects.yaml]
results:
  - policy: no-new-cluster-admins
    isValidatingAdmissionPolicy: true
    kind: ClusterRoleBinding
    resources: [viewers]
    result: pass
  - policy: no-new-cluster-admins
    isValidatingAdmissionPolicy: true
    kind: ClusterRoleBinding
    resources: [admins]
    result: fail
