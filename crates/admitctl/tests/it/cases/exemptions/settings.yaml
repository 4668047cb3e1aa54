exemptions:
  - {reason: a whole namespace, namespaces: [vendor]}
  - {reason: one policy for some names, namespaces: [shop], names: [legacy-*], rules: [owned]}
  - {reason: only a warning, namespaces: [trial], rules: [described], mode: warn}
  - {reason: it has expired, namespaces: [past], rules: [described], expires: 2020-01-01}
  - {reason: it has not expired, namespaces: [future], rules: [described], expires: 2999-01-01}
  - {reason: another user, users: [release-bot]}
