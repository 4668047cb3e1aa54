apiVersion: constraints.gatekeeper.sh/v1beta1
kind: UniqueAnnotation
metadata:
  name: unique-hostname
spec:
  match:
    kinds:
      - apiGroups: [""]
        kinds: [Service]
  parameters: {}
