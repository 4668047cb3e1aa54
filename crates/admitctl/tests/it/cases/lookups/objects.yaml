apiVersion: v1
kind: ConfigMap
metadata: {name: first, namespace: shop}
data: {account: web}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: second, namespace: shop}
data: {account: web}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: late, namespace: no-team}
data: {account: absent, until: "2030-01-01T00:00:00Z"}
