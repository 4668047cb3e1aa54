apiVersion: v1
kind: ConfigMap
metadata: {name: first, namespace: shop}
data: {account: web}
