apiVersion: v1
kind: Pod
metadata:
  name: partial
spec:
  containers:
    - name: app
      image: nginx:1.27
      resources:
        requests: {cpu: "2"}
    - name: limited
      image: redis:7.4
      resources:
        limits: {memory: 64Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: bare
spec:
  selector:
    matchLabels: {app: bare}
  template:
    metadata:
      labels: {app: bare}
    spec:
      containers:
        - name: app
          image: nginx:1.27
