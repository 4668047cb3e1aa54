apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {team: shop}
---
apiVersion: v1
kind: Namespace
metadata:
  name: typo
  labels: {team: sohp}
---
apiVersion: v1
kind: Namespace
metadata:
  name: unowned
