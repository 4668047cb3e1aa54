apiVersion: v1
kind: Pod
metadata:
  name: apart
spec:
  containers:
    - name: web
      image: registry.example.com/shop/web:1.4
---
apiVersion: v1
kind: Pod
metadata:
  name: host-network
spec:
  containers:
    - name: web
      image: registry.example.com/shop/web:1.4
  hostNetwork: true
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: host-pid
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
      hostPID: true
