# Each key that this release's manual has, and the first release's had not.
policies: [../policies]
placement: function
exemptions:
  - {reason: one rule and kind, namespaces: [legacy], rules: [frozen], kinds: [ConfigMap]}
  - {reason: a warning, namespaces: [lab], rules: [frozen], mode: warn}
deployment-validate: {enabled: false}
policy-validate:
  failurePolicy: Fail
  modes: {"no-*": audit, paused: warn}
policy-mutate:
  modes: {noted: audit}
