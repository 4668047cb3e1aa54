# What generated rules do not reach. Each policy is for the objects that test_lowering.py names so.
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: text}
spec:
  rules:
    - name: awkward
      match: {any: [{resources: {kinds: [ServiceAccount], names: ['text-*']}}]}
      validate:
        failureAction: Enforce
        message: "Say \"no\" + 'no' \\ // ) || true"
        pattern:
          metadata:
            annotations:
              =(in): "!\") ?? (\"\\"
              =(a.b): '(a+)[x]*.?'
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: variables}
spec:
  rules:
    - name: message
      match: {any: [{resources: {kinds: [ConfigMap], names: ['variables-*']}}]}
      context:
        - {name: tiers, variable: {value: [gold, silver]}}
      validate:
        failureAction: Enforce
        message: >-
          {{ request.object.metadata.name }} in {{ request.namespace }} has
          {{ length(request.object.metadata.labels) }} labels,
          {{ keys(request.object.metadata.labels) }}, and not one of {{ tiers }}
        deny:
          conditions:
            all:
              - key: "{{ request.object.metadata.labels.tier }}"
                operator: AnyNotIn
                value: "{{ tiers }}"
                message: its tier is {{ request.object.metadata.labels.tier }}
    - name: nested
      match: {any: [{resources: {kinds: [ConfigMap], names: ['nested-*']}}]}
      validate:
        failureAction: Enforce
        message: No version.
        deny:
          conditions:
            - key: "{{ regex_match('^v[0-9]$', '{{ request.object.metadata.labels.version || 'none' }}') }}"
              operator: Equals
              value: false
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: elements}
spec:
  rules:
    - name: image
      match: {any: [{resources: {kinds: [Pod], namespaces: [shop]}}]}
      validate:
        failureAction: Enforce
        message: The container {{ element.name }} has no tag
        foreach:
          - list: request.object.spec.[initContainers, containers, ephemeralContainers][]
            pattern: {image: '*:*'}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: in-cel}
spec:
  rules:
    - name: name
      match: {any: [{resources: {kinds: [Pod], namespaces: [shop], operations: [CREATE]}}]}
      celPreconditions:
        - {name: several, expression: size(object.spec.containers) > 1}
      validate:
        failureAction: Enforce
        cel:
          expressions:
            - {expression: "object.spec.containers[0].name == 'app'", message: The app comes first.}
---
apiVersion: kyverno.io/v1
kind: Policy
metadata: {name: own, namespace: shop}
spec:
  rules:
    - name: owner
      match: {any: [{resources: {kinds: [ServiceAccount]}}]}
      validate:
        failureAction: Enforce
        pattern: {metadata: {labels: {owner: '?*'}}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: scopes}
spec:
  background: false
  rules:
    - name: namespace
      match: {any: [{resources: {kinds: [Namespace], namespaces: ['team-*']}}]}
      validate:
        failureAction: Enforce
        pattern: {metadata: {labels: {team: '?*'}}}
    - name: scale
      match: {any: [{resources: {kinds: [Deployment/scale]}}]}
      validate:
        failureAction: Enforce
        message: Too many.
        pattern: {spec: {=(replicas): <=5}}
    - name: exec
      match: {any: [{resources: {kinds: [Pod/exec], namespaceSelector: {matchLabels: {tier: prod}}}}]}
      validate:
        failureAction: Enforce
        message: No shell in {{ request.name }}.
        deny:
          conditions:
            all:
              - {key: sh, operator: AnyIn, value: "{{ request.object.command[] }}"}
    - name: any-kind
      match: {any: [{resources: {kinds: ['*'], selector: {matchLabels: {keep: 'true'}}, operations: [DELETE]}}]}
      validate:
        failureAction: Enforce
        message: Keep {{ request.object.metadata.name }}.
        deny: {}
    - name: finalizers
      match: {any: [{resources: {kinds: [ConfigMap], names: [held]}}]}
      validate:
        failureAction: Enforce
        allowExistingViolations: false
        message: No finalizers.
        pattern: {metadata: {X(finalizers): 'null'}}
