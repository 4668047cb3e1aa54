# Images from Docker Hub are pulled through a mirror. One that has been rewritten is not from
# Docker Hub, so a second pass changes nothing. Only Pods change: manifests stay as in Git.
apiVersion: policies.kyverno.io/v1
kind: MutatingPolicy
metadata:
  name: registry-mirror
spec:
  reinvocationPolicy: IfNeeded
  autogen:
    podControllers:
      controllers: []
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  variables:
    - name: mirrored
      expression: >-
        (object.spec.containers + object.spec.?initContainers.orValue([]))
          .filter(c, image(c.image).registry() == "index.docker.io")
          .transformMapEntry(_, c, {c.name: "mirror.example.com/" + image(c.image).repository()
            + (image(c.image).containsDigest() ? "@" : ":") + image(c.image).identifier()})
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          Object{spec: Object.spec{
            containers: object.spec.containers.map(c,
              Object.spec.containers{name: c.name, ?image: variables.mirrored[?c.name]}),
            initContainers: object.spec.?initContainers.orValue([]).map(c,
              Object.spec.initContainers{name: c.name, ?image: variables.mirrored[?c.name]})
          }}
