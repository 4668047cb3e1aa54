# A Pod that asks for it gets a sidecar that ships its logs. Containers and volumes are merged by
# name, so it is there once however often this runs.
apiVersion: policies.kyverno.io/v1
kind: MutatingPolicy
metadata:
  name: log-sidecar
spec:
  reinvocationPolicy: IfNeeded
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
    - name: asks-for-it
      expression: >-
        has(object.metadata.annotations)
        && object.metadata.annotations[?"logs.example.com/ship"].orValue("") == "true"
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          Object{spec: Object.spec{
            initContainers: [Object.spec.initContainers{
              name: "log-shipper",
              image: "fluent/fluent-bit:4.0",
              restartPolicy: "Always",
              volumeMounts: [Object.spec.initContainers.volumeMounts{name: "logs", mountPath: "/logs"}]
            }],
            volumes: [Object.spec.volumes{name: "logs", emptyDir: Object.spec.volumes.emptyDir{sizeLimit: "1Gi"}}]
          }}
