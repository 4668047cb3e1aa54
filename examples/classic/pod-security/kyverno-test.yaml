apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata: {name: pod-security}
policies: [baseline.yaml, restricted.yaml]
resources: [objects.yaml]
results:
  - {policy: no-shared-namespaces, rule: host, kind: Deployment, resources: [hardened], result: pass}
  - {policy: no-shared-namespaces, rule: host, kind: Pod, resources: [reckless], result: fail}
  - {policy: no-node-folders, rule: host-path, kind: Deployment, resources: [hardened], result: pass}
  - {policy: no-node-folders, rule: host-path, kind: Pod, resources: [reckless], result: fail}
  - {policy: no-node-ports, rule: host-port, kind: Deployment, resources: [hardened], result: pass}
  - {policy: no-node-ports, rule: host-port, kind: Pod, resources: [reckless], result: fail}
  - {policy: no-host-process, rule: windows, kind: Deployment, resources: [hardened], result: pass}
  - {policy: no-host-process, rule: windows, kind: Pod, resources: [reckless], result: fail}
  - {policy: unprivileged, rule: privileged, kind: Deployment, resources: [hardened], result: pass}
  - {policy: unprivileged, rule: privileged, kind: Pod, resources: [reckless], result: fail}
  - {policy: masked-proc, rule: proc-mount, kind: Deployment, resources: [hardened], result: pass}
  - {policy: masked-proc, rule: proc-mount, kind: Pod, resources: [reckless], result: fail}
  - {policy: usual-capabilities, rule: add, kind: Deployment, resources: [hardened], result: pass}
  - {policy: usual-capabilities, rule: add, kind: Pod, resources: [reckless], result: fail}
  - {policy: container-selinux, rule: type, kind: Deployment, resources: [hardened], result: pass}
  - {policy: container-selinux, rule: type, kind: Pod, resources: [reckless], result: fail}
  - {policy: container-selinux, rule: identity, kind: Deployment, resources: [hardened], result: pass}
  - {policy: container-selinux, rule: identity, kind: Pod, resources: [reckless], result: fail}
  - {policy: apparmor-on, rule: profile, kind: Deployment, resources: [hardened], result: pass}
  - {policy: apparmor-on, rule: profile, kind: Pod, resources: [reckless], result: fail}
  - {policy: seccomp-on, rule: profile, kind: Deployment, resources: [hardened], result: pass}
  - {policy: seccomp-on, rule: profile, kind: Pod, resources: [reckless], result: fail}
  - {policy: safe-sysctls, rule: names, kind: Deployment, resources: [hardened], result: pass}
  - {policy: safe-sysctls, rule: names, kind: Pod, resources: [reckless], result: fail}
  - {policy: no-capabilities, rule: drop, kind: Deployment, resources: [hardened], result: pass}
  - {policy: no-capabilities, rule: drop, kind: Pod, resources: [reckless], result: fail}
  - {policy: no-capabilities, rule: add, kind: Deployment, resources: [hardened], result: pass}
  - {policy: no-capabilities, rule: add, kind: Pod, resources: [reckless], result: fail}
  - {policy: no-escalation, rule: escalation, kind: Deployment, resources: [hardened], result: pass}
  - {policy: no-escalation, rule: escalation, kind: Pod, resources: [reckless], result: fail}
  - {policy: non-root, rule: declared, kind: Deployment, resources: [hardened], result: pass}
  - {policy: non-root, rule: declared, kind: Pod, resources: [reckless], result: fail}
  - {policy: no-uid-zero, rule: user, kind: Deployment, resources: [hardened], result: pass}
  - {policy: no-uid-zero, rule: user, kind: Pod, resources: [reckless], result: fail}
  - {policy: seccomp-chosen, rule: declared, kind: Deployment, resources: [hardened], result: pass}
  - {policy: seccomp-chosen, rule: declared, kind: Pod, resources: [reckless], result: fail}
  - {policy: plain-volumes, rule: types, kind: Deployment, resources: [hardened], result: pass}
  - {policy: plain-volumes, rule: types, kind: Pod, resources: [reckless], result: fail}
