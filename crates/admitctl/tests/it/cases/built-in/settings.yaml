exemptions:
  - {reason: a whole namespace, namespaces: [vendor]}
  - {reason: it predates the rule, namespaces: [shop], names: [legacy], webhooks: [deployment-validate]}
neoset-validate: {mode: warn}
nodemaintenance-validate: {enabled: false}
