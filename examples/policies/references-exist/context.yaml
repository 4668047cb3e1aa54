apiVersion: cli.kyverno.io/v1alpha1
kind: Context
metadata:
  name: cluster
spec:
  resources:
    - apiVersion: v1
      kind: ServiceAccount
      metadata:
        name: web
        namespace: default
    - apiVersion: scheduling.k8s.io/v1
      kind: PriorityClass
      metadata:
        name: high
      value: 1000
