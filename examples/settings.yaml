# yaml-language-server: $schema=../settings.schema.json
#
# Settings for the five built-in webhooks. Every key is optional. docs/reference/settings.md explains
# each, and those for your own policies, such as `policies` and `builtins`.
# Apart from the exemptions, the values here are the defaults.

# deny:  refuse violations, and apply patches.
# warn:  allow, and show each violation as a warning.
# audit: allow silently, and record what would have happened.
# This never relaxes the NodeMaintenance rules, immutability or NeoSet's defaults.
mode: deny

# warn: an update may keep a violation that its object already has. deny: it may not.
existingViolations: warn

# The language of NeoSet's messages: en or zh.
language: en

exemptions:
  # A whole namespace with no expiry also goes into the registrations, so it holds in an outage.
  # These are the controllers that a cluster needs in order to repair itself.
  - reason: Argo CD must be able to roll back the webhooks
    namespaces: [argocd]
  - reason: Flux must be able to roll back the webhooks
    namespaces: [flux-system]
  - reason: Karpenter must be able to add nodes
    namespaces: [karpenter]

  # One object, from one webhook, for a while. * and ? are wildcards.
  # - reason: the vendor's image runs as root until its next release
  #   namespaces: [billing]
  #   names: [invoicer-*]
  #   webhooks: [deployment-validate]
  #   expires: 2030-06-30

  # Whoever makes the request: users, groups, or serviceAccounts as namespace/name.
  # - reason: restores must not be refused
  #   serviceAccounts: [velero/velero]

# Each section also takes its own `mode`, and a `failurePolicy` of Fail or Ignore.
deployment-validate:
  requireTrue: false # true: `runAsNonRoot: false` is denied too, also on a container
  acceptContainerLevel: false # true: the field may be on every container instead of the pod

deployment-mutate:
  defaultRunAsNonRoot: false # true: a missing runAsNonRoot becomes true
  stampEveryUpdate: false # true: no-op applies are stamped too, which GitOps tools see as drift
  annotation: deployment_timestamp

neoset-validate:
  maxReplicas: 100
  maxCpu: 8
  maxMemory: 16Gi
  maxStorage: 500Gi
  scaleDown: always # or duringRollout, or off

nodemaintenance-validate:
  claims: true # false: writes no Leases, and two creates at the same moment can both pass
