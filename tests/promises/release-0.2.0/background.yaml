apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: recorded
spec:
  generateExisting: true
  mutateExistingOnPolicyUpdate: true
  rules:
    - name: synchronized
      match: &triggers
        any:
          - resources: {kinds: [ServiceAccount], namespaces: [recorded]}
      generate:
        apiVersion: v1
        kind: ConfigMap
        namespace: recorded
        name: "{{request.object.metadata.name}}-synchronized"
        synchronize: true
        data:
          data: {tier: free}
    - name: once
      match: *triggers
      generate:
        apiVersion: v1
        kind: ConfigMap
        namespace: recorded
        name: "{{request.object.metadata.name}}-once"
        data:
          data: {tier: free}
    - name: stamp
      match: *triggers
      mutate:
        targets:
          - apiVersion: v1
            kind: ServiceAccount
            namespace: recorded
            name: "{{request.object.metadata.name}}"
        patchStrategicMerge:
          metadata:
            annotations: {stamp: "{{ random('[a-z]{8}') }}"}
---
apiVersion: kyverno.io/v2
kind: CleanupPolicy
metadata:
  name: expired
  namespace: recorded
spec:
  schedule: 0 0 1 1 *
  match:
    any:
      - resources: {kinds: [ConfigMap], names: [expired]}
