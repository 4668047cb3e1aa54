apiVersion: v1
kind: Pod
metadata:
  name: cart
  namespace: shop
  labels: {app: cart, team: someone-else}
spec:
  containers:
    - name: app
      image: nginx:1.27
---
apiVersion: v1
kind: Pod
metadata:
  name: stray
  namespace: sandbox
spec:
  containers:
    - name: app
      image: nginx:1.27
