apiVersion: v1
kind: Pod
metadata:
  name: plain
spec:
  containers:
    - name: web
      image: registry.example.com/shop/web:1.4
---
apiVersion: v1
kind: Pod
metadata:
  name: says-no
spec:
  containers:
    - name: web
      image: registry.example.com/shop/web:1.4
      securityContext: {privileged: false}
---
apiVersion: v1
kind: Pod
metadata:
  name: privileged
spec:
  containers:
    - name: web
      image: registry.example.com/shop/web:1.4
      securityContext: {privileged: true}
