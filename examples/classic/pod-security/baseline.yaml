# Most of the baseline Pod Security Standard, with one policy for each control.
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: no-shared-namespaces
spec:
  rules:
    - name: host
      match:
        any:
          - resources:
              kinds: [Pod]
      validate:
        failureAction: Enforce
        message: A Pod may not share the node's network, processes or IPC.
        pattern:
          spec:
            =(hostNetwork): false
            =(hostPID): false
            =(hostIPC): false
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: no-node-folders
spec:
  rules:
    - name: host-path
      match:
        any:
          - resources:
              kinds: [Pod]
      validate:
        failureAction: Enforce
        message: A volume may not be a folder of the node.
        pattern:
          spec:
            =(volumes):
              - X(hostPath): 'null'
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: no-node-ports
spec:
  rules:
    - name: host-port
      match:
        any:
          - resources:
              kinds: [Pod]
      validate:
        failureAction: Enforce
        message: A container may not listen on a port of the node.
        pattern:
          spec:
            containers:
              - =(ports):
                  - =(hostPort): 0
            =(initContainers):
              - =(ports):
                  - =(hostPort): 0
            =(ephemeralContainers):
              - =(ports):
                  - =(hostPort): 0
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: no-host-process
spec:
  rules:
    - name: windows
      match:
        any:
          - resources:
              kinds: [Pod]
      validate:
        failureAction: Enforce
        message: A Windows container may not run as a process of the node.
        pattern:
          spec:
            =(securityContext):
              =(windowsOptions):
                =(hostProcess): false
            containers:
              - =(securityContext):
                  =(windowsOptions):
                    =(hostProcess): false
            =(initContainers):
              - =(securityContext):
                  =(windowsOptions):
                    =(hostProcess): false
            =(ephemeralContainers):
              - =(securityContext):
                  =(windowsOptions):
                    =(hostProcess): false
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: unprivileged
spec:
  rules:
    - name: privileged
      match:
        any:
          - resources:
              kinds: [Pod]
      validate:
        failureAction: Enforce
        message: A container may not be privileged.
        pattern:
          spec:
            containers:
              - =(securityContext):
                  =(privileged): false
            =(initContainers):
              - =(securityContext):
                  =(privileged): false
            =(ephemeralContainers):
              - =(securityContext):
                  =(privileged): false
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: masked-proc
spec:
  rules:
    - name: proc-mount
      match:
        any:
          - resources:
              kinds: [Pod]
      validate:
        failureAction: Enforce
        message: /proc must keep its default masks.
        pattern:
          spec:
            containers:
              - =(securityContext):
                  =(procMount): Default
            =(initContainers):
              - =(securityContext):
                  =(procMount): Default
            =(ephemeralContainers):
              - =(securityContext):
                  =(procMount): Default
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: usual-capabilities
spec:
  rules:
    - name: add
      match:
        any:
          - resources:
              kinds: [Pod]
              operations: [CREATE, UPDATE]
      validate:
        failureAction: Enforce
        message: A container may add only the capabilities that a runtime grants anyway.
        deny:
          conditions:
            all:
              - key: '{{ request.object.spec.[containers, initContainers, ephemeralContainers][].securityContext.capabilities.add[] }}'
                operator: AnyNotIn
                value:
                  - AUDIT_WRITE
                  - CHOWN
                  - DAC_OVERRIDE
                  - FOWNER
                  - FSETID
                  - KILL
                  - MKNOD
                  - NET_BIND_SERVICE
                  - SETFCAP
                  - SETGID
                  - SETPCAP
                  - SETUID
                  - SYS_CHROOT
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: container-selinux
spec:
  rules:
    - name: type
      match:
        any:
          - resources:
              kinds: [Pod]
      validate:
        failureAction: Enforce
        message: The SELinux type must be one for containers.
        pattern:
          spec:
            =(securityContext):
              =(seLinuxOptions):
                =(type): container_t | container_init_t | container_kvm_t | container_engine_t
            containers:
              - =(securityContext):
                  =(seLinuxOptions):
                    =(type): container_t | container_init_t | container_kvm_t | container_engine_t
            =(initContainers):
              - =(securityContext):
                  =(seLinuxOptions):
                    =(type): container_t | container_init_t | container_kvm_t | container_engine_t
            =(ephemeralContainers):
              - =(securityContext):
                  =(seLinuxOptions):
                    =(type): container_t | container_init_t | container_kvm_t | container_engine_t
    - name: identity
      match:
        any:
          - resources:
              kinds: [Pod]
      validate:
        failureAction: Enforce
        message: A Pod may not choose its SELinux user or role.
        pattern:
          spec:
            =(securityContext):
              =(seLinuxOptions):
                X(user): 'null'
                X(role): 'null'
            containers:
              - =(securityContext):
                  =(seLinuxOptions):
                    X(user): 'null'
                    X(role): 'null'
            =(initContainers):
              - =(securityContext):
                  =(seLinuxOptions):
                    X(user): 'null'
                    X(role): 'null'
            =(ephemeralContainers):
              - =(securityContext):
                  =(seLinuxOptions):
                    X(user): 'null'
                    X(role): 'null'
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: apparmor-on
spec:
  rules:
    - name: profile
      match:
        any:
          - resources:
              kinds: [Pod]
      validate:
        failureAction: Enforce
        message: AppArmor may not be turned off.
        pattern:
          =(metadata):
            =(annotations):
              =(container.apparmor.security.beta.kubernetes.io/*): runtime/default | localhost/*
          spec:
            =(securityContext):
              =(appArmorProfile):
                type: RuntimeDefault | Localhost
            containers:
              - =(securityContext):
                  =(appArmorProfile):
                    type: RuntimeDefault | Localhost
            =(initContainers):
              - =(securityContext):
                  =(appArmorProfile):
                    type: RuntimeDefault | Localhost
            =(ephemeralContainers):
              - =(securityContext):
                  =(appArmorProfile):
                    type: RuntimeDefault | Localhost
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: seccomp-on
spec:
  rules:
    - name: profile
      match:
        any:
          - resources:
              kinds: [Pod]
      validate:
        failureAction: Enforce
        message: Seccomp may not be turned off.
        pattern:
          spec:
            =(securityContext):
              =(seccompProfile):
                type: RuntimeDefault | Localhost
            containers:
              - =(securityContext):
                  =(seccompProfile):
                    type: RuntimeDefault | Localhost
            =(initContainers):
              - =(securityContext):
                  =(seccompProfile):
                    type: RuntimeDefault | Localhost
            =(ephemeralContainers):
              - =(securityContext):
                  =(seccompProfile):
                    type: RuntimeDefault | Localhost
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: safe-sysctls
spec:
  rules:
    - name: names
      match:
        any:
          - resources:
              kinds: [Pod]
      validate:
        failureAction: Enforce
        message: A Pod may set only sysctls that cannot affect other Pods.
        pattern:
          spec:
            =(securityContext):
              =(sysctls):
                - name: kernel.shm_rmid_forced | net.ipv4.ip_local_port_range | net.ipv4.ping_group_range | net.ipv4.tcp_syncookies
