# A container that asks for no CPU or no memory gets a modest request. One with a limit gets none,
# since Kubernetes then requests the limit. Autogen does the same for Deployments and the like.
apiVersion: policies.kyverno.io/v1
kind: MutatingPolicy
metadata:
  name: default-requests
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          Object{spec: Object.spec{containers: object.spec.containers
            .filter(c, !c.?resources.?requests.?cpu.hasValue() && !c.?resources.?limits.?cpu.hasValue())
            .map(c, Object.spec.containers{
              name: c.name,
              resources: Object.spec.containers.resources{requests: {"cpu": "100m"}}
            })}}
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          Object{spec: Object.spec{containers: object.spec.containers
            .filter(c, !c.?resources.?requests.?memory.hasValue() && !c.?resources.?limits.?memory.hasValue())
            .map(c, Object.spec.containers{
              name: c.name,
              resources: Object.spec.containers.resources{requests: {"memory": "128Mi"}}
            })}}
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          Object{spec: Object.spec{initContainers: object.spec.?initContainers.orValue([])
            .filter(c, !c.?resources.?requests.?cpu.hasValue() && !c.?resources.?limits.?cpu.hasValue())
            .map(c, Object.spec.initContainers{
              name: c.name,
              resources: Object.spec.initContainers.resources{requests: {"cpu": "100m"}}
            })}}
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          Object{spec: Object.spec{initContainers: object.spec.?initContainers.orValue([])
            .filter(c, !c.?resources.?requests.?memory.hasValue() && !c.?resources.?limits.?memory.hasValue())
            .map(c, Object.spec.initContainers{
              name: c.name,
              resources: Object.spec.initContainers.resources{requests: {"memory": "128Mi"}}
            })}}
