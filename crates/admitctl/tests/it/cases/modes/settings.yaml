policy-validate:
  modes: {"raised-*": deny, lowered-to-warn: warn}
