apiVersion: cli.kyverno.io/v1alpha1
kind: Values
metadata:
  name: team-label
namespaces:
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: shop
      labels: {team: payments}
