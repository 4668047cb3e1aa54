apiVersion: v1
kind: Pod
metadata:
  name: ours
spec:
  containers:
    - name: web
      image: registry.example.com/shop/web:1.4
---
apiVersion: v1
kind: Pod
metadata:
  name: docker-hub
spec:
  containers:
    - name: web
      image: nginx:1.27
---
apiVersion: v1
kind: Pod
metadata:
  name: look-alike
spec:
  containers:
    - name: web
      image: registry.example.com.example.net/web:1.4
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: foreign-init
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
          image: busybox:1.37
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
      image: busybox:1.37
