# An image with the tag `latest` can change under a running workload.
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: pinned-images
spec:
  rules:
    - name: not-latest
      match:
        any:
          - resources:
              kinds: [Pod]
      validate:
        failureAction: Enforce
        message: An image may not have the tag latest.
        pattern:
          spec:
            containers:
              - image: '!*:latest'
            =(initContainers):
              - image: '!*:latest'
            =(ephemeralContainers):
              - image: '!*:latest'
