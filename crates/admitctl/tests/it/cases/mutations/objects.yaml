apiVersion: v1
kind: ConfigMap
metadata: {name: unowned}
data: {a: x}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: complete, labels: {team: retail, billed-to: retail}}
data: {owner: ada}
---
apiVersion: v1
kind: Pod
metadata: {name: plain}
spec:
  containers: [{name: web, image: "web:1"}]
---
apiVersion: v1
kind: Pod
metadata: {name: old-sidecar}
spec:
  containers: [{name: web, image: "web:1"}, {name: logs, image: "logs:1"}]
