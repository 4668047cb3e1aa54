apiVersion: v1
kind: ConfigMap
metadata: {name: kubernetes-fail}
data: {a: x}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: kubernetes-ignore}
data: {a: x}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: kyverno-fail}
data: {a: x}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: kyverno-ignore}
data: {a: x}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: broken-message}
data: {a: x}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: broken-condition}
data: {a: x}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: broken-patch}
data: {a: x}
