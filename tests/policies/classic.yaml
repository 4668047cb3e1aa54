# The policies of test_classic.py. Each is for its own kind, name or namespace.
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: labels}
spec:
  validationFailureAction: Enforce
  rules:
    - name: team
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate:
        message: A Pod needs a team label
        pattern: {metadata: {labels: {team: "?*"}}}
    - name: no-debug
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate:
        message: The debug label is not for this cluster
        pattern: {metadata: {=(labels): {X(debug): "null"}}}
---
apiVersion: kyverno.io/v2
kind: PolicyException
metadata: {name: vendor, namespace: default}
spec:
  exceptions: [{policyName: labels, ruleNames: [team]}]
  match: {any: [{resources: {kinds: [Pod], names: ["vendor-*"]}}]}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: default-team}
spec:
  rules:
    - name: from-namespace
      match: {any: [{resources: {kinds: [Pod], namespaces: [shop]}}]}
      mutate:
        patchStrategicMerge: {metadata: {labels: {+(team): "{{ request.namespace }}"}}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: lookups}
spec:
  validationFailureAction: Enforce
  background: false
  rules:
    - name: tier
      match: {any: [{resources: {kinds: [ConfigMap], names: [tier], operations: [CREATE]}}]}
      context: [{name: tiers, configMap: {namespace: default, name: tiers}}]
      validate:
        message: "The tier must be {{ tiers.data.only }}"
        pattern: {data: {tier: "{{ tiers.data.only }}"}}
    - name: accounts
      match: {any: [{resources: {kinds: [ConfigMap], names: [accounts], operations: [CREATE]}}]}
      context:
        - name: count
          apiCall:
            urlPath: "/api/v1/namespaces/{{ request.namespace }}/serviceaccounts"
            jmesPath: length(items)
      validate:
        message: "There are {{ count }} service accounts"
        deny: {conditions: {all: [{key: "{{ count }}", operator: GreaterThan, value: 0}]}}
    - name: access
      match: {any: [{resources: {kinds: [ConfigMap], names: [access], operations: [CREATE]}}]}
      context:
        - name: review
          apiCall:
            urlPath: /apis/authorization.k8s.io/v1/subjectaccessreviews
            method: POST
            data:
              - {key: kind, value: SubjectAccessReview}
              - {key: apiVersion, value: authorization.k8s.io/v1}
              - key: spec
                value:
                  groups: ["{{ request.object.data.group }}"]
                  resourceAttributes: {verb: delete, resource: nodes}
      validate:
        message: That group may not delete nodes
        deny: {conditions: {all: [{key: "{{ review.status.allowed }}", operator: Equals, value: false}]}}
    - name: discovery
      match: {any: [{resources: {kinds: [ConfigMap], names: [discovery], operations: [CREATE]}}]}
      context:
        - {name: major, apiCall: {urlPath: /version, jmesPath: major}}
        - {name: apps, apiCall: {urlPath: /apis/apps/v1, jmesPath: kind}}
        - {name: absent, apiCall: {urlPath: /apis/absent.example/v1, default: none}}
      validate:
        message: "Found {{ major }}, {{ apps }} and {{ absent }}"
        deny: {conditions: {all: [{key: "{{ [major, apps, absent] | length(@) }}", operator: Equals, value: 3}]}}
    - name: literal-secret
      match: {any: [{resources: {kinds: [ConfigMap], names: [literal-secret], operations: [CREATE]}}]}
      context: [{name: secret, apiCall: {urlPath: /api/v1/namespaces/shop/secrets/token}}]
      validate:
        message: The key is wrong
        pattern: {data: {key: "{{ base64_decode(secret.data.key) }}"}}
    - name: named-secret
      match: {any: [{resources: {kinds: [ConfigMap], names: [named-secret], operations: [CREATE]}}]}
      context:
        - name: secret
          apiCall: {urlPath: "/api/v1/namespaces/shop/secrets/{{ request.object.data.name }}"}
      preconditions: {all: [{key: "{{ secret.type }}", operator: Equals, value: Opaque}]}
      validate:
        deny: {conditions: {all: [{key: "{{ secret.data.key || '' }}", operator: NotEquals, value: ""}]}}
---
apiVersion: kyverno.io/v1
kind: Policy
metadata: {name: tenant, namespace: shop}
spec:
  validationFailureAction: Enforce
  rules:
    - name: peek
      match: {any: [{resources: {kinds: [ConfigMap], names: [peek], operations: [CREATE]}}]}
      context:
        - name: other
          apiCall: {urlPath: "/api/v1/namespaces/{{ request.object.data.space }}/configmaps/tiers"}
      validate:
        message: "It says {{ other.data.only }}"
        deny: {conditions: {all: [{key: "{{ other.data.only }}", operator: NotEquals, value: ""}]}}
