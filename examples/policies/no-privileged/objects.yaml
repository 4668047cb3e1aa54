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
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: privileged-init
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: registry.example.com/shop/web:1.4
      initContainers:
        - name: setup
          image: registry.example.com/shop/setup:1.4
          securityContext: {privileged: true}
---
apiVersion: v1
kind: Pod
metadata:
  name: debugged
spec:
  containers:
    - name: web
      image: registry.example.com/shop/web:1.4
  ephemeralContainers:
    - name: debugger
      image: registry.example.com/tools:2.0
      securityContext: {privileged: true}
