apiVersion: v1
kind: ConfigMap
metadata: {name: denies}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: warns}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: audits}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: raised-to-deny}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: lowered-to-warn}
