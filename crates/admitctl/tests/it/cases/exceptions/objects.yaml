apiVersion: v1
kind: ConfigMap
metadata: {name: legacy}
data: {description: x}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: recent}
data: {description: x}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: expired}
data: {owner: ada}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: until-later}
data: {owner: ada}
