apiVersion: v1
kind: ConfigMap
metadata: {name: denies}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: audits}
