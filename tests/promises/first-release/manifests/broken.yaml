kind: Deployment
metadata: [
