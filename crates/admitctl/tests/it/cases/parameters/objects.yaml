apiVersion: v1
kind: ConfigMap
metadata: {name: one}
data: {a: x}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: two}
data: {a: x, b: x}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: three}
data: {a: x, b: x, c: x}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: over-local, namespace: shop, labels: {limit: local}}
data: {a: x}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: no-local, labels: {limit: local}}
data: {a: x}
