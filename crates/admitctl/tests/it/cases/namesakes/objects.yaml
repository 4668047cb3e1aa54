apiVersion: v1
kind: ConfigMap
metadata: {name: kyverno}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: kubernetes}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: exempt-kubernetes-kyverno}
