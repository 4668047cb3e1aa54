apiVersion: v1
kind: Pod
metadata:
  name: pinned
spec:
  containers: [{name: web, image: 'nginx:1.29'}]
---
apiVersion: v1
kind: Pod
metadata:
  name: floating
spec:
  containers: [{name: web, image: 'nginx:latest'}]
