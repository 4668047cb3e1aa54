# OpenShift only: what the etcd quorum rule reads. Apply it beside reader.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lambda-admission-etcd-reader
  namespace: openshift-etcd
  labels:
    app.kubernetes.io/name: lambda-admission
rules:
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lambda-admission-etcd-reader
  namespace: openshift-etcd
  labels:
    app.kubernetes.io/name: lambda-admission
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: lambda-admission-etcd-reader
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: lambda-admission:readers
