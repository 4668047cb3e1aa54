apiVersion: v1
kind: ConfigMap
metadata: {name: handed-over}
data: {owner: ada}
