apiVersion: v1
kind: Service
metadata:
  name: inside
spec:
  ports: [{port: 80}]
---
apiVersion: v1
kind: Service
metadata:
  name: outside
spec:
  type: LoadBalancer
  ports: [{port: 80}]
