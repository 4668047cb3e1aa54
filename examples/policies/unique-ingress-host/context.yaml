apiVersion: cli.kyverno.io/v1alpha1
kind: Context
metadata:
  name: cluster
spec:
  resources:
    - apiVersion: networking.k8s.io/v1
      kind: Ingress
      metadata:
        name: shop
        namespace: default
      spec:
        rules: [{host: shop.example.com}]
        tls: [{hosts: [shop.example.com]}]
