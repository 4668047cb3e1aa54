apiVersion: apps/v1
kind: Deployment
metadata:
  name: both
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
      serviceAccountName: web
      priorityClassName: high
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: neither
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
  name: no-account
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
      serviceAccountName: wbe
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: no-class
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
      priorityClassName: higher
