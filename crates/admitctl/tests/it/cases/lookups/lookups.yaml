apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {team: retail}}
---
apiVersion: v1
kind: Namespace
metadata: {name: no-team}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: web, namespace: shop}
