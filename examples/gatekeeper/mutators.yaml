apiVersion: mutations.gatekeeper.sh/v1
kind: AssignMetadata
metadata:
  name: default-team
spec:
  match:
    kinds:
      - apiGroups: [""]
        kinds: [Pod]
  location: metadata.labels."example.com/team"
  parameters:
    assign:
      fromMetadata: {field: namespace}
---
apiVersion: mutations.gatekeeper.sh/v1alpha1
kind: AssignImage
metadata:
  name: mirror-web
spec:
  applyTo:
    - {groups: [""], versions: [v1], kinds: [Pod]}
  location: "spec.containers[name: web].image"
  parameters:
    assignDomain: registry.example.com
    pathTests:
      - {subPath: "spec.containers[name: web]", condition: MustExist}
---
apiVersion: mutations.gatekeeper.sh/v1
kind: ModifySet
metadata:
  name: drop-raw-sockets
spec:
  applyTo:
    - {groups: [""], versions: [v1], kinds: [Pod], operations: [CREATE]}
  location: "spec.containers[name: *].securityContext.capabilities.drop"
  parameters:
    values:
      fromList: [NET_RAW]
---
# It runs before default-team, and sees that label on the second pass.
apiVersion: mutations.gatekeeper.sh/v1
kind: Assign
metadata:
  name: shop-nodes
spec:
  applyTo:
    - {groups: [""], versions: [v1], kinds: [Pod], operations: [CREATE]}
  match:
    labelSelector:
      matchLabels: {example.com/team: shop}
  location: spec.nodeSelector.pool
  parameters:
    assign:
      value: shop
