apiVersion: kyverno.io/v2
kind: ClusterCleanupPolicy
metadata:
  name: cleanup-ttl-label
spec:
  schedule: "* * * * *"
  match:
    any:
      - resources:
          # A custom kind also needs its CRD among the policy files.
          kinds: KINDS
          selector:
            matchExpressions:
              - {key: cleanup.kyverno.io/ttl, operator: Exists}
  context:
    - name: ttl
      variable:
        jmesPath: target.metadata.labels."cleanup.kyverno.io/ttl"
    # The label is a time, a date, or a duration since the object was created.
    - name: expiry
      variable:
        jmesPath: >-
          (contains(ttl, 'T') && time_parse('2006-01-02T150405Z', ttl))
          || (contains(ttl, '-') && time_parse('2006-01-02', ttl))
          || time_add(target.metadata.creationTimestamp,
          (ends_with(ttl, 'd') && join('', [to_string(multiply(to_number(trim(ttl, 'd')), `24`)), 'h']))
          || (ends_with(ttl, 'w') && join('', [to_string(multiply(to_number(trim(ttl, 'w')), `168`)), 'h']))
          || ttl)
  conditions:
    all:
      - key: "{{ time_before(expiry, time_now_utc()) }}"
        operator: Equals
        value: true
