apiVersion: v1
kind: ConfigMap
metadata: {name: small}
data: {a: x}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: large}
data: {a: x, b: x, password: x}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: generated-large}
data: {a: x, b: x, c: x}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: handed-over}
data: {owner: ben}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: large, namespace: kube-system}
data: {a: x, b: x, c: x}
