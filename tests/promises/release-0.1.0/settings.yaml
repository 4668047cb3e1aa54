exemptions:
  - reason: It is being retired
    namespaces: [legacy]
