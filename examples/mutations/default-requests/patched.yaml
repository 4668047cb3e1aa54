apiVersion: v1
kind: Pod
metadata:
  name: partial
spec:
  containers:
    - name: app
      image: nginx:1.27
      resources:
        requests: {cpu: "2", memory: 128Mi}
    - name: limited
      image: redis:7.4
      resources:
        limits: {memory: 64Mi}
        requests: {cpu: 100m}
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
          resources:
            requests: {cpu: 100m, memory: 128Mi}
