policy-validate:
  modes: {"ValidatingPolicy:names": warn}
exemptions:
  - {reason: only one of the two, names: [exempt-*], namespaces: [default], rules: ["ValidatingAdmissionPolicy:names"]}
