apiVersion: v1
kind: ConfigMap
metadata: {name: tiers, namespace: platform}
data: {known: bronze | silver | gold}
