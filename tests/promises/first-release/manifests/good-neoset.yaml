apiVersion: apps.neo.io/v1alpha1
kind: NeoSet
metadata:
  name: mysql
spec:
  replicas: 3
  selector:
    matchLabels: {app: mysql}
  template:
    metadata:
      labels: {app: mysql}
    spec:
      containers:
        - name: mysql
          image: mysql:8.4
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          readinessProbe:
            tcpSocket: {port: 3306}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
