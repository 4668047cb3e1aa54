apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: tiers}
spec:
  rules:
    - name: default-tier
      match: {any: [{resources: {kinds: [Pod]}}]}
      mutate:
        patchStrategicMerge:
          metadata: {labels: {+(tier): bronze}}
    - name: known-tier
      match: {any: [{resources: {kinds: [Pod]}}]}
      context:
        - {name: tiers, configMap: {name: tiers, namespace: platform}}
      validate:
        failureAction: Enforce
        message: "{{ request.object.metadata.labels.tier }} is not a tier"
        pattern:
          metadata: {labels: {tier: "{{ tiers.data.known }}"}}
---
apiVersion: kyverno.io/v2
kind: PolicyException
metadata: {name: vendor, namespace: platform}
spec:
  exceptions: [{policyName: tiers, ruleNames: ["*known-tier"]}]
  match: {any: [{resources: {names: ["vendor-*"]}}]}
---
apiVersion: kyverno.io/v1
kind: Policy
metadata: {name: mice, namespace: shop}
spec:
  emitWarning: true
  rules:
    - name: few
      match: {any: [{resources: {kinds: [Mouse], operations: [CREATE]}}]}
      context:
        - name: count
          apiCall: {urlPath: "/api/v1/namespaces/{{ request.namespace }}/configmaps", jmesPath: length(items)}
      validate:
        message: the namespace has {{ count }} ConfigMaps
        deny:
          conditions: {any: [{key: "{{ count }}", operator: LessThan, value: 1}]}
