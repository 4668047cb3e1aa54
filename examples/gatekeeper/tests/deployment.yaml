apiVersion: apps/v1
kind: Deployment
metadata: {name: tools, namespace: shop}
spec:
  selector:
    matchLabels: {app: tools}
  template:
    metadata:
      labels: {app: tools}
    spec:
      containers:
        - {name: shell, image: "busybox:1"}
