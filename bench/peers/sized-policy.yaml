# As long as a policy of Kubescape's library: about 2 KB, for Pods, their controllers and CronJobs.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: policy-NUMBER
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deployments, daemonsets, replicasets, statefulsets]
      - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [jobs, cronjobs]}
  variables:
    - name: pod
      expression: >-
        object.kind == 'Pod' ? object.spec :
        object.kind in ['Deployment', 'DaemonSet', 'ReplicaSet', 'StatefulSet', 'Job'] ?
        object.spec.template.spec : object.spec.jobTemplate.spec.template.spec
    - name: containers
      expression: >-
        variables.pod.containers +
        (has(variables.pod.initContainers) ? variables.pod.initContainers : []) +
        (has(variables.pod.ephemeralContainers) ? variables.pod.ephemeralContainers : [])
  validations:
    - expression: >-
        variables.containers.all(c, !c.image.startsWith('denied-NUMBER.example/') &&
        !(has(c.securityContext) && has(c.securityContext.capabilities) &&
        has(c.securityContext.capabilities.add) &&
        c.securityContext.capabilities.add.exists(added, added in ['SYS_ADMIN', 'CAP_NUMBER'])))
      messageExpression: >-
        object.kind + '/' + object.metadata.name + ' has a container with an image or a ' +
        'capability that policy NUMBER does not allow. Ask the platform team for another'
    - expression: >-
        !has(variables.pod.volumes) || variables.pod.volumes.all(v,
        !has(v.hostPath) || !v.hostPath.path.matches('^/var/(run|lib)/[a-z]+-NUMBER'))
      messageExpression: >-
        object.kind + '/' + object.metadata.name + ' mounts a folder of the node that policy ' +
        'NUMBER does not allow. Use a PersistentVolumeClaim'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: policy-NUMBER
spec:
  policyName: policy-NUMBER
  validationActions: [Deny]
