apiVersion: v2
name: lambda-admission
description: What the chart of version 0.1.0 rendered for values.yaml, without its certificate
version: 0.1.0
