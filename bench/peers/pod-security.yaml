# The rules of examples/classic/pod-security in CEL, as one would write them by hand for Pods.
# `variables.containers` is every container, and `variables.all` has the Pod's spec as well.
no-shared-namespaces.host: >-
  !object.spec.?hostNetwork.orValue(false) && !object.spec.?hostPID.orValue(false)
  && !object.spec.?hostIPC.orValue(false)
no-node-folders.host-path: object.spec.?volumes.orValue([]).all(v, !has(v.hostPath))
no-node-ports.host-port: >-
  variables.containers.all(c, c.?ports.orValue([]).all(p, p.?hostPort.orValue(0) == 0))
no-host-process.windows: >-
  variables.all.all(c, !c.?securityContext.?windowsOptions.?hostProcess.orValue(false))
unprivileged.privileged: variables.containers.all(c, !c.?securityContext.?privileged.orValue(false))
masked-proc.proc-mount: >-
  variables.containers.all(c, c.?securityContext.?procMount.orValue('Default') == 'Default')
usual-capabilities.add: >-
  variables.containers.all(c, c.?securityContext.?capabilities.?add.orValue([]).all(it, it in [
  'AUDIT_WRITE', 'CHOWN', 'DAC_OVERRIDE', 'FOWNER', 'FSETID', 'KILL', 'MKNOD', 'NET_BIND_SERVICE',
  'SETFCAP', 'SETGID', 'SETPCAP', 'SETUID', 'SYS_CHROOT']))
container-selinux.type: >-
  variables.all.all(c, c.?securityContext.?seLinuxOptions.?type.orValue('container_t') in [
  'container_t', 'container_init_t', 'container_kvm_t', 'container_engine_t'])
container-selinux.identity: >-
  variables.all.all(c, !c.?securityContext.?seLinuxOptions.?user.hasValue()
  && !c.?securityContext.?seLinuxOptions.?role.hasValue())
apparmor-on.profile: >-
  object.metadata.?annotations.orValue({}).all(key,
  !key.startsWith('container.apparmor.security.beta.kubernetes.io/')
  || object.metadata.annotations[key] == 'runtime/default'
  || object.metadata.annotations[key].startsWith('localhost/'))
  && variables.all.all(c, c.?securityContext.?appArmorProfile.?type.orValue('') != 'Unconfined')
seccomp-on.profile: >-
  variables.all.all(c, c.?securityContext.?seccompProfile.?type.orValue('') != 'Unconfined')
safe-sysctls.names: >-
  object.spec.?securityContext.?sysctls.orValue([]).all(it, it.name in ['kernel.shm_rmid_forced',
  'net.ipv4.ip_local_port_range', 'net.ipv4.ping_group_range', 'net.ipv4.tcp_syncookies'])
no-capabilities.drop: >-
  variables.containers.all(c, 'ALL' in c.?securityContext.?capabilities.?drop.orValue([]))
no-capabilities.add: >-
  variables.containers.all(c,
  c.?securityContext.?capabilities.?add.orValue([]).all(it, it == 'NET_BIND_SERVICE'))
no-escalation.escalation: >-
  variables.containers.all(c, !c.?securityContext.?allowPrivilegeEscalation.orValue(true))
non-root.declared: >-
  variables.containers.all(c, c.?securityContext.?runAsNonRoot.orValue(
  object.spec.?securityContext.?runAsNonRoot.orValue(false)) == true)
no-uid-zero.user: variables.all.all(c, c.?securityContext.?runAsUser.orValue(1) > 0)
seccomp-chosen.declared: >-
  object.spec.?securityContext.?seccompProfile.hasValue()
  || variables.containers.all(c, c.?securityContext.?seccompProfile.hasValue())
plain-volumes.types: >-
  object.spec.?volumes.orValue([]).all(v, v.all(key, key in ['name', 'configMap', 'csi',
  'downwardAPI', 'emptyDir', 'ephemeral', 'image', 'persistentVolumeClaim', 'projected', 'secret']))
