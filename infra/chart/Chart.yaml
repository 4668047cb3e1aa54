apiVersion: v2
name: lambda-admission
description: Admission webhooks and your own CEL policies, served from inside the cluster
type: application
version: 0.2.0
appVersion: 0.2.0
# The webhooks' match conditions need it.
kubeVersion: ">=1.29.0-0"
