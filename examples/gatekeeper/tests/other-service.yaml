apiVersion: v1
kind: Service
metadata:
  name: copy
  namespace: lab
  annotations: {example.com/hostname: shop.example.com}
spec:
  ports: [{port: 80}]
