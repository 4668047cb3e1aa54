apiVersion: v1
kind: Pod
metadata: {name: old, namespace: shop, labels: {tier: tin}}
spec: {containers: [{name: a, image: a}]}
