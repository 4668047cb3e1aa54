# A cluster in which Kyverno has been running.
{apiVersion: v1, kind: Namespace, metadata: {name: kyverno}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: shop}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: lab, labels: {policies: "off"}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: kyverno, namespace: kyverno}
data:
  excludeGroups: system:nodes
  resourceFilters: >-
    [*/*,kyverno,*] [Event,*,*] [*/*,kube-system,*] [*/*,kube-node-lease,*] [Node/?*,*,*]
    [ReplicaSet,*,*] [ReplicaSet/?*,*,*] [ClusterRole,*,kyverno:admission-controller]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: kyverno-admission-controller, namespace: kyverno}
spec:
  selector: {matchLabels: {app: admission}}
  template:
    metadata: {labels: {app: admission}}
    spec:
      containers:
        - {name: kyverno, image: "kyverno:v1.17.1", args: [--enablePolicyException=true, --exceptionNamespace=kyverno]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: kyverno-background-controller, namespace: kyverno}
spec:
  selector: {matchLabels: {app: background}}
  template:
    metadata: {labels: {app: background}}
    spec: {containers: [{name: controller, image: "background-controller:v1.17.1"}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: kyverno-resource-validating-webhook-cfg, labels: {webhook.kyverno.io/managed-by: kyverno}}
webhooks:
  - name: validate.kyverno.svc-fail
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: kyverno, name: kyverno-svc}}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kyverno]}
        - {key: policies, operator: NotIn, values: ["off"]}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: no-privileged
  annotations: {meta.helm.sh/release-name: guardrails, meta.helm.sh/release-namespace: kyverno}
spec:
  admission: true
  background: true
  validationFailureAction: Enforce
  rules:
    - name: containers
      skipBackgroundRequests: true
      match: {any: [{resources: {kinds: [Pod]}}], resources: {}}
      validate:
        allowExistingViolations: true
        message: privileged containers are not allowed
        pattern: {spec: {containers: [{=(securityContext): {=(privileged): "false"}}]}}
status: {conditions: [{type: Ready, status: "True"}]}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: require-owner}
spec:
  rules:
    - name: label
      match: {any: [{resources: {kinds: [Pod], namespaces: [shop, lab]}}]}
      validate: {message: name an owner, pattern: {metadata: {labels: {owner: "?*"}}}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: add-toleration}
spec:
  rules:
    - name: spot
      match: {any: [{resources: {kinds: [Pod], namespaces: [shop], operations: [CREATE]}}]}
      mutate:
        patchesJson6902: |-
          - {op: add, path: /spec/tolerations/-, value: {key: spot, operator: Exists}}
    - name: label
      match: {any: [{resources: {kinds: [Pod], namespaces: [shop]}}]}
      mutate: {patchStrategicMerge: {metadata: {labels: {pool: spot}}}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: default-deny}
spec:
  rules:
    - name: network-policy
      match: {any: [{resources: {kinds: [Namespace]}}]}
      generate:
        apiVersion: networking.k8s.io/v1
        kind: NetworkPolicy
        name: default-deny
        namespace: "{{ request.object.metadata.name }}"
        synchronize: true
        data: {spec: {podSelector: {}, policyTypes: [Ingress]}}
---
apiVersion: kyverno.io/v2
kind: PolicyException
metadata: {name: debugger, namespace: kyverno}
spec:
  exceptions: [{policyName: no-privileged, ruleNames: [containers]}]
  match: {any: [{resources: {kinds: [Pod], namespaces: [shop], names: [debugger]}}]}
---
# A tenant's, in a namespace where Kyverno does not look.
apiVersion: kyverno.io/v2
kind: PolicyException
metadata: {name: everything, namespace: shop}
spec:
  exceptions: [{policyName: no-privileged, ruleNames: [containers]}]
  match: {any: [{resources: {kinds: [Pod]}}]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: default-deny
  namespace: shop
  labels:
    app.kubernetes.io/managed-by: kyverno
    generate.kyverno.io/policy-name: default-deny
    generate.kyverno.io/policy-namespace: ""
    generate.kyverno.io/rule-name: network-policy
spec: {podSelector: {}, policyTypes: [Ingress]}
---
{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop}, spec: {containers: [{name: app, image: "app:1"}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: trial, namespace: lab}, spec: {containers: [{name: app, image: "app:1"}]}}
---
apiVersion: wgpolicyk8s.io/v1alpha2
kind: PolicyReport
metadata: {name: of-web, namespace: shop}
scope: {apiVersion: v1, kind: Pod, namespace: shop, name: web}
results:
  - {source: kyverno, policy: no-privileged, rule: containers, result: pass}
  - {source: kyverno, policy: require-owner, rule: label, result: fail, message: name an owner}
  - {source: trivy, policy: no-privileged, rule: containers, result: fail}
---
# Kyverno's scans ignore its webhook's selector.
apiVersion: wgpolicyk8s.io/v1alpha2
kind: PolicyReport
metadata: {name: of-trial, namespace: lab}
scope: {apiVersion: v1, kind: Pod, namespace: lab, name: trial}
results: [{source: kyverno, policy: require-owner, rule: label, result: fail}]
