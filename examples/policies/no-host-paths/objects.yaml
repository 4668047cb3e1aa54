apiVersion: v1
kind: Pod
metadata:
  name: scratch
spec:
  containers:
    - name: web
      image: registry.example.com/shop/web:1.4
  volumes:
    - name: tmp
      emptyDir: {}
---
apiVersion: v1
kind: Pod
metadata:
  name: snoop
spec:
  containers:
    - name: web
      image: registry.example.com/shop/web:1.4
  volumes:
    - name: logs
      hostPath: {path: /var/log}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: snoops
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
      volumes:
        - name: logs
          hostPath: {path: /var/log}
---
apiVersion: v1
kind: Pod
metadata:
  name: log-agent
  namespace: logging
spec:
  containers:
    - name: web
      image: registry.example.com/shop/web:1.4
  volumes:
    - name: logs
      hostPath: {path: /var/log}
