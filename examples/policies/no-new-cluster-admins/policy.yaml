# Only the platform team hands out cluster-admin. The API server itself is in system:masters.
# Anyone may relabel a binding, or take subjects out of it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: no-new-cluster-admins
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [rbac.authorization.k8s.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [clusterrolebindings]
  validations:
    - expression: >-
        object.roleRef.name != 'cluster-admin' ||
        oldObject != null && object.?subjects.orValue([]).all(s, s in oldObject.?subjects.orValue([])) ||
        request.userInfo.?groups.orValue([]).exists(g, g in ['platform', 'system:masters'])
      message: only the group platform may bind cluster-admin
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: no-new-cluster-admins
spec:
  policyName: no-new-cluster-admins
  validationActions: [Deny]
