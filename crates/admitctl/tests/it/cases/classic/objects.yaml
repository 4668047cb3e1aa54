apiVersion: v1
kind: Pod
metadata: {name: defaulted, namespace: shop}
spec: {containers: [{name: a, image: a}]}
---
apiVersion: v1
kind: Pod
metadata: {name: vendor-agent, namespace: shop, labels: {tier: tin}}
spec: {containers: [{name: a, image: a}]}
---
apiVersion: v1
kind: Pod
metadata: {name: old, namespace: shop, labels: {tier: tin, app: a}}
spec: {containers: [{name: a, image: a}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web, tier: tin}}
    spec: {containers: [{name: a, image: a}]}
---
apiVersion: example.com/v1
kind: Mouse
metadata: {name: jerry, namespace: shop}
