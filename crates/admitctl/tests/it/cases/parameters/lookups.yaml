apiVersion: v1
kind: ConfigMap
metadata: {name: local-limit, namespace: shop}
data: {limit: "0"}
