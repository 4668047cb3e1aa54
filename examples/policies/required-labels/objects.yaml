apiVersion: apps/v1
kind: Deployment
metadata:
  name: owned
  labels: {team: shop, app.kubernetes.io/name: web}
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: registry.example.com/shop/web:1.4
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: no-team
  labels: {app.kubernetes.io/name: web}
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: registry.example.com/shop/web:1.4
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: no-labels
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: registry.example.com/shop/web:1.4
