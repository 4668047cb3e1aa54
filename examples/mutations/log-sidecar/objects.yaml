apiVersion: apps/v1
kind: Deployment
metadata:
  name: shipped
spec:
  selector:
    matchLabels: {app: shipped}
  template:
    metadata:
      labels: {app: shipped}
      annotations: {logs.example.com/ship: "true"}
    spec:
      containers:
        - name: app
          image: nginx:1.27
---
apiVersion: v1
kind: Pod
metadata:
  name: quiet
spec:
  containers:
    - name: app
      image: nginx:1.27
