apiVersion: v1
kind: Pod
metadata: {name: pinned}
spec:
  containers: [{name: web, image: "registry.example/web:1"}]
---
apiVersion: v1
kind: Pod
metadata: {name: latest}
spec:
  containers: [{name: web, image: "web:latest"}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: latest, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, image: "web:latest"}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: latest, namespace: shop}
spec:
  schedule: "@daily"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers: [{name: report, image: "report:latest"}]
