apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: shop
  annotations: {example.com/hostname: shop.example.com}
spec:
  ports: [{port: 80}]
