apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  initContainers:
    - name: setup
      image: busybox
  containers:
    - name: app
      image: docker.io/bitnami/nginx:1.27
    - name: agent
      image: quay.io/example/agent:2
