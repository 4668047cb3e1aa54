# Only for the setting `claims: true`: the function's one right to write, to Leases in a
# namespace of their own. With `claimsNamespace`, change the namespace here to match.
apiVersion: v1
kind: Namespace
metadata:
  name: lambda-admission
  labels:
    app.kubernetes.io/name: lambda-admission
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
