apiVersion: constraints.gatekeeper.sh/v1beta1
kind: TrustedImages
metadata:
  name: trusted-images
spec:
  match:
    kinds:
      - apiGroups: [""]
        kinds: [Pod]
    excludedNamespaces: [sandbox-*]
  parameters:
    prefixes: [registry.example.com/]
