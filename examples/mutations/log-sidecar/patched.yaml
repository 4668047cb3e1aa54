apiVersion: apps/v1
kind: Deployment
metadata:
  name: shipped
spec:
  selector:
    matchLabels: {app: shipped}
  template:
    metadata:
      labels: {app: shipped}
      annotations: {logs.example.com/ship: "true"}
    spec:
      initContainers:
        - name: log-shipper
          image: fluent/fluent-bit:4.0
          restartPolicy: Always
          volumeMounts:
            - {name: logs, mountPath: /logs}
      containers:
        - name: app
          image: nginx:1.27
      volumes:
        - name: logs
          emptyDir: {sizeLimit: 1Gi}
