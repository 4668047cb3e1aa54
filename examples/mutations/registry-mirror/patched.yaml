apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  initContainers:
    - name: setup
      image: mirror.example.com/library/busybox:latest
  containers:
    - name: app
      image: mirror.example.com/bitnami/nginx:1.27
    - name: agent
      image: quay.io/example/agent:2
