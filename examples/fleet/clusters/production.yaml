exemptions:
  - reason: the log agent reads the nodes' files
    namespaces: [logging]
    rules: [no-host-paths]
