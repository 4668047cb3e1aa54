apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: secure
spec:
  rules: [{host: shop.example.com}]
  tls: [{hosts: [shop.example.com]}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: plain
spec:
  rules: [{host: shop.example.com}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: other-host
spec:
  rules: [{host: shop.example.com}]
  tls: [{hosts: [blog.example.com]}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: wildcard
spec:
  rules: [{host: shop.example.com}]
  tls: [{hosts: ["*.example.com"]}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: default-backend
spec:
  defaultBackend:
    service: {name: web, port: {number: 80}}
