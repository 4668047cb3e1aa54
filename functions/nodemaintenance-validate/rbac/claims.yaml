# Needed unless the settings say `claims: false`. It is the function's one right to write, to
# Leases in one namespace. With `claimsNamespace`, change the namespace here to match.
apiVersion: v1
kind: Namespace
metadata:
  name: lambda-admission
  labels:
    app.kubernetes.io/name: lambda-admission
  # It may hold more than the Leases, so it stays when this file leaves Git.
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lambda-admission-claims
  namespace: lambda-admission
  labels:
    app.kubernetes.io/name: lambda-admission
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lambda-admission-claims
  namespace: lambda-admission
  labels:
    app.kubernetes.io/name: lambda-admission
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: lambda-admission-claims
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: lambda-admission:readers
