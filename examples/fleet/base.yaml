# What every cluster has. Each file in clusters/ goes on top of it.
policies: [../policies/no-host-paths, ../policies/unique-ingress-host]
exemptions:
  - {reason: it must be able to repair the cluster, namespaces: [argocd]}
