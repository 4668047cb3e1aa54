---
exemptions:
- names:
  - legacy
  namespaces:
  - default
  reason: predates the rules
  webhooks:
  - deployment-validate
