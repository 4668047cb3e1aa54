apiVersion: apps/v1
kind: Deployment
metadata: {name: hardened}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      volumes: [{name: cache, emptyDir: {}}]
      containers:
        - name: web
          image: registry.example.com/web:1
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
---
# It violates every rule.
apiVersion: v1
kind: Pod
metadata: {name: reckless}
spec:
  hostPID: true
  securityContext: {sysctls: [{name: kernel.msgmax, value: "65536"}]}
  volumes: [{name: root, hostPath: {path: /}}]
  containers:
    - name: plain
      image: registry.example.com/web:1
    - name: agent
      image: registry.example.com/agent:1
      ports: [{containerPort: 80, hostPort: 80}]
      securityContext:
        privileged: true
        procMount: Unmasked
        runAsUser: 0
        capabilities: {add: [SYS_ADMIN]}
        appArmorProfile: {type: Unconfined}
        seccompProfile: {type: Unconfined}
        seLinuxOptions: {type: spc_t, user: system_u}
        windowsOptions: {hostProcess: true}
