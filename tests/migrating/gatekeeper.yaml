# A cluster in which Gatekeeper has been running.
apiVersion: v1
kind: Namespace
metadata: {name: gatekeeper-system, labels: {admission.gatekeeper.sh/ignore: no-self-managing}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: shop}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: lab, labels: {admission.gatekeeper.sh/ignore: "yes"}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: vendor}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: gatekeeper-validating-webhook-configuration, labels: {gatekeeper.sh/system: "yes"}}
webhooks:
  - name: validation.gatekeeper.sh
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    clientConfig: {service: {namespace: gatekeeper-system, name: gatekeeper-webhook-service}}
    # Nothing serves it here, so it is for a resource that no one writes.
    rules: [{apiGroups: [example.com], apiVersions: ["*"], resources: ["*"], operations: [CREATE, UPDATE, DELETE]}]
    namespaceSelector:
      matchExpressions:
        - {key: admission.gatekeeper.sh/ignore, operator: DoesNotExist}
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [gatekeeper-system]}
---
apiVersion: config.gatekeeper.sh/v1alpha1
kind: Config
metadata: {name: config, namespace: gatekeeper-system}
spec:
  match: [{excludedNamespaces: [vendor, kube-public, kube-node-*], processes: ["*"]}]
---
# A tenant's, which Gatekeeper does not read.
apiVersion: config.gatekeeper.sh/v1alpha1
kind: Config
metadata: {name: config, namespace: shop}
spec:
  match: [{excludedNamespaces: [shop], processes: ["*"]}]
---
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata:
  name: noprivilege
  annotations: {argocd.argoproj.io/tracking-id: "guardrails:templates.gatekeeper.sh/ConstraintTemplate:/noprivilege"}
spec:
  crd: {spec: {names: {kind: NoPrivilege}, validation: {legacySchema: false}}}
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package noprivilege

        violation[{"msg": msg}] {
          input.review.operation != "DELETE"
          container := input.review.object.spec.containers[_]
          container.securityContext.privileged
          msg := sprintf("the container %v is privileged", [container.name])
        }
status: {created: true}
---
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: needsowner}
spec:
  crd: {spec: {names: {kind: NeedsOwner}}}
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package needsowner

        violation[{"msg": "name an owner"}] {
          not input.review.object.metadata.labels.owner
        }
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: NoPrivilege
metadata: {name: no-privileged}
spec:
  enforcementAction: deny
  match: {kinds: [{apiGroups: [""], kinds: [Pod]}]}
status: {auditTimestamp: "2999-01-01T00:00:00Z", totalViolations: 0}
---
# Its list is cut short, and the audit ignores the label on `lab`.
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: NeedsOwner
metadata: {name: owners}
spec:
  enforcementAction: dryrun
  match: {kinds: [{apiGroups: [""], kinds: [Pod]}], excludedNamespaces: [kube-*]}
status:
  auditTimestamp: "2999-01-01T00:00:00Z"
  totalViolations: 3
  violations:
    - {version: v1, kind: Pod, namespace: lab, name: trial, message: name an owner}
    - {version: v1, kind: Pod, namespace: shop, name: web, message: name an owner}
---
apiVersion: mutations.gatekeeper.sh/v1
kind: ModifySet
metadata: {name: add-toleration}
spec:
  applyTo: [{groups: [""], versions: [v1], kinds: [Pod]}]
  match: {scope: Namespaced, namespaces: [shop]}
  location: spec.tolerations
  parameters: {operation: merge, values: {fromList: [{key: spot, operator: Exists}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop}, spec: {containers: [{name: app, image: "app:1"}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: worker, namespace: shop}, spec: {containers: [{name: app, image: "app:1"}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: trial, namespace: lab}, spec: {containers: [{name: app, image: "app:1"}]}}
