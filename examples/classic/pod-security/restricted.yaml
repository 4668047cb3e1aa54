# What the restricted Pod Security Standard adds to the baseline.
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: no-capabilities
spec:
  rules:
    - name: drop
      match:
        any:
          - resources:
              kinds: [Pod]
              operations: [CREATE, UPDATE]
      validate:
        failureAction: Enforce
        message: A container must drop ALL capabilities.
        foreach:
          - list: request.object.spec.[containers, initContainers, ephemeralContainers][]
            deny:
              conditions:
                all:
                  - key: ALL
                    operator: AnyNotIn
                    value: '{{ element.securityContext.capabilities.drop || `[]` }}'
    - name: add
      match:
        any:
          - resources:
              kinds: [Pod]
              operations: [CREATE, UPDATE]
      validate:
        failureAction: Enforce
        message: A container may add back only NET_BIND_SERVICE.
        foreach:
          - list: request.object.spec.[containers, initContainers, ephemeralContainers][]
            deny:
              conditions:
                all:
                  - key: '{{ element.securityContext.capabilities.add || `[]` }}'
                    operator: AnyNotIn
                    value: [NET_BIND_SERVICE]
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: no-escalation
spec:
  rules:
    - name: escalation
      match:
        any:
          - resources:
              kinds: [Pod]
      validate:
        failureAction: Enforce
        message: A container must set allowPrivilegeEscalation to false.
        pattern:
          spec:
            containers:
              - securityContext:
                  allowPrivilegeEscalation: false
            =(initContainers):
              - securityContext:
                  allowPrivilegeEscalation: false
            =(ephemeralContainers):
              - securityContext:
                  allowPrivilegeEscalation: false
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: non-root
spec:
  rules:
    - name: declared
      match:
        any:
          - resources:
              kinds: [Pod]
      validate:
        failureAction: Enforce
        message: The Pod, or each of its containers, must set runAsNonRoot to true.
        anyPattern:
          - spec:
              securityContext:
                runAsNonRoot: true
              containers:
                - =(securityContext):
                    =(runAsNonRoot): true
              =(initContainers):
                - =(securityContext):
                    =(runAsNonRoot): true
              =(ephemeralContainers):
                - =(securityContext):
                    =(runAsNonRoot): true
          - spec:
              containers:
                - securityContext:
                    runAsNonRoot: true
              =(initContainers):
                - securityContext:
                    runAsNonRoot: true
              =(ephemeralContainers):
                - securityContext:
                    runAsNonRoot: true
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: no-uid-zero
spec:
  rules:
    - name: user
      match:
        any:
          - resources:
              kinds: [Pod]
      validate:
        failureAction: Enforce
        message: runAsUser may not be 0.
        pattern:
          spec:
            =(securityContext):
              =(runAsUser): '>0'
            containers:
              - =(securityContext):
                  =(runAsUser): '>0'
            =(initContainers):
              - =(securityContext):
                  =(runAsUser): '>0'
            =(ephemeralContainers):
              - =(securityContext):
                  =(runAsUser): '>0'
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: seccomp-chosen
spec:
  rules:
    - name: declared
      match:
        any:
          - resources:
              kinds: [Pod]
      validate:
        failureAction: Enforce
        message: The Pod, or each of its containers, must choose a seccomp profile.
        anyPattern:
          - spec:
              securityContext:
                seccompProfile:
                  type: ?*
          - spec:
              containers:
                - securityContext:
                    seccompProfile:
                      type: ?*
              =(initContainers):
                - securityContext:
                    seccompProfile:
                      type: ?*
              =(ephemeralContainers):
                - securityContext:
                    seccompProfile:
                      type: ?*
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: plain-volumes
spec:
  rules:
    - name: types
      match:
        any:
          - resources:
              kinds: [Pod]
              operations: [CREATE, UPDATE]
      validate:
        failureAction: Enforce
        message: A volume must be configuration, scratch space or a claim.
        deny:
          conditions:
            all:
              - key: '{{ request.object.spec.volumes[].keys(@)[] || `[]` }}'
                operator: AnyNotIn
                value:
                  - name
                  - configMap
                  - csi
                  - downwardAPI
                  - emptyDir
                  - ephemeral
                  - image
                  - persistentVolumeClaim
                  - projected
                  - secret
