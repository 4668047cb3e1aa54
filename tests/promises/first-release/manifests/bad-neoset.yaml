apiVersion: apps.neo.io/v1alpha1
kind: NeoSet
metadata:
  name: cache
spec:
  replicas: 200
  selector:
    matchLabels: {app: cache}
  template:
    metadata:
      labels: {app: cache}
    spec:
      containers:
        - name: redis
          image: redis:7.4
          resources:
            requests: {memory: 32Gi}
          readinessProbe:
            tcpSocket: {port: 6379}
