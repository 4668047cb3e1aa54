apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shop
spec:
  rules: [{host: shop.example.com}]
  tls: [{hosts: [shop.example.com]}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: blog
spec:
  rules: [{host: blog.example.com}]
  tls: [{hosts: [blog.example.com]}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: second-shop
spec:
  rules: [{host: shop.example.com}]
  tls: [{hosts: [shop.example.com]}]
