apiVersion: v1
kind: Pod
metadata:
  name: cart
  namespace: shop
  labels: {app: cart, team: payments}
spec:
  containers:
    - name: app
      image: nginx:1.27
