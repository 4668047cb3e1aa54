apiVersion: v1
kind: ConfigMap
metadata: {name: app, namespace: vendor}
data: {a: x}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: app, namespace: shop}
data: {a: x}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: app, namespace: trial}
data: {a: x}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: app, namespace: past}
data: {a: x}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: app, namespace: future}
data: {a: x}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: legacy-app, namespace: shop}
data: {a: x}
