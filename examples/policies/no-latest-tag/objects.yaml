apiVersion: v1
kind: Pod
metadata:
  name: tagged
spec:
  containers:
    - name: web
      image: registry.example.com/shop/web:1.4
---
apiVersion: v1
kind: Pod
metadata:
  name: by-digest
spec:
  containers:
    - name: web
      image: nginx@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
---
apiVersion: v1
kind: Pod
metadata:
  name: latest
spec:
  containers:
    - name: web
      image: nginx:latest
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: only-a-port
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: registry.example.com:5000/web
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
      image: busybox
