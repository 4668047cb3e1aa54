apiVersion: v1
kind: Pod
metadata:
  name: sized
spec:
  containers:
    - name: web
      image: registry.example.com/shop/web:1.4
      resources:
        requests: {cpu: 100m, memory: 128Mi}
        limits: {memory: 256Mi}
---
apiVersion: v1
kind: Pod
metadata:
  name: no-limit
spec:
  containers:
    - name: web
      image: registry.example.com/shop/web:1.4
      resources:
        requests: {cpu: 100m, memory: 128Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: unsized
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
