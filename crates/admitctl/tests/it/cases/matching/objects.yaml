apiVersion: v1
kind: Namespace
metadata: {name: live, labels: {stage: production}}
---
apiVersion: v1
kind: Namespace
metadata: {name: a-sandbox-for-trials}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: unowned, namespace: live}
data: {a: x}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: scratch, namespace: live}
data: {a: x}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: labelled, namespace: live, labels: {temporary: "true"}}
data: {a: x}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: unowned, namespace: a-sandbox-for-trials}
data: {a: x}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: unowned, namespace: unknown}
data: {a: x}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: a-very-long-name, namespace: live}
data: {owner: ada}
---
apiVersion: v1
kind: Secret
metadata: {name: wildcards-skip-secrets, namespace: live}
