# What nodemaintenance-validate reads on every cluster. Map the function's identity to the
# group lambda-admission:readers.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lambda-admission-reader
  labels:
    app.kubernetes.io/name: lambda-admission
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
  - apiGroups: [nodemaintenance.medik8s.io]
    resources: [nodemaintenances]
    verbs: [list]
  # Tells OpenShift from the rest. Most clusters grant it to every authenticated user already.
  - nonResourceURLs: [/apis/config.openshift.io/v1]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lambda-admission-reader
  labels:
    app.kubernetes.io/name: lambda-admission
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: lambda-admission-reader
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: lambda-admission:readers
