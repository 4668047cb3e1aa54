apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/instance: lambda-admission
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: lambda-admission
    app.kubernetes.io/version: 0.1.0
  name: lambda-admission
  namespace: admission
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/instance: lambda-admission
      app.kubernetes.io/name: lambda-admission
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/instance: lambda-admission
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: lambda-admission
    app.kubernetes.io/version: 0.1.0
  name: lambda-admission
  namespace: admission
---
apiVersion: v1
data:
  policy-all.yaml: |
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata:
      name: no-maps
    spec:
      matchConstraints:
        objectSelector:
          matchLabels:
            for: no-maps
        resourceRules:
        - apiGroups:
          - ''
          apiVersions:
          - '*'
          operations:
          - '*'
          resources:
          - configmaps
      validations:
      - expression: 'false'
        message: no ConfigMaps
    ---
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata:
      name: no-maps
    spec:
      policyName: no-maps
      validationActions:
      - Deny
    ---
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata:
      name: no-accounts
    spec:
      matchConstraints:
        objectSelector:
          matchLabels:
            for: no-accounts
        resourceRules:
        - apiGroups:
          - ''
          apiVersions:
          - '*'
          operations:
          - '*'
          resources:
          - serviceaccounts
      validations:
      - expression: 'false'
        message: no ServiceAccounts
    ---
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata:
      name: no-accounts
    spec:
      policyName: no-accounts
      validationActions:
      - Deny
  settings.json: |-
    {
      "deployment-mutate": {},
      "neoset-mutate": {},
      "neoset-validate": {},
      "nodemaintenance-validate": {},
      "policies": [
        "policy-all.yaml"
      ]
    }
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/instance: lambda-admission
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: lambda-admission
    app.kubernetes.io/version: 0.1.0
  name: lambda-admission
  namespace: admission
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: lambda-admission
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: lambda-admission
    app.kubernetes.io/version: 0.1.0
  name: lambda-admission-serve
rules:
- apiGroups:
  - ''
  resources:
  - namespaces
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: lambda-admission
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: lambda-admission
    app.kubernetes.io/version: 0.1.0
  name: lambda-admission-serve
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: lambda-admission-serve
subjects:
- kind: ServiceAccount
  name: lambda-admission
  namespace: admission
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/instance: lambda-admission
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: lambda-admission
    app.kubernetes.io/version: 0.1.0
  name: lambda-admission
  namespace: admission
spec:
  ports:
  - name: https
    port: 9443
    targetPort: https
  selector:
    app.kubernetes.io/instance: lambda-admission
    app.kubernetes.io/name: lambda-admission
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/instance: lambda-admission
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: lambda-admission
    app.kubernetes.io/version: 0.1.0
  name: lambda-admission
  namespace: admission
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/instance: lambda-admission
      app.kubernetes.io/name: lambda-admission
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      annotations: {}
      labels:
        app.kubernetes.io/instance: lambda-admission
        app.kubernetes.io/managed-by: Helm
        app.kubernetes.io/name: lambda-admission
        app.kubernetes.io/version: 0.1.0
    spec:
      containers:
      - args:
        - serve
        - --port=9443
        - --settings=/etc/admitctl/config/settings.json
        - --cert=/etc/admitctl/tls/tls.crt
        - --key=/etc/admitctl/tls/tls.key
        image: example.com/admitctl:0.1.0
        imagePullPolicy: IfNotPresent
        livenessProbe:
          httpGet:
            path: /healthz
            port: https
            scheme: HTTPS
          timeoutSeconds: 5
        name: admitctl
        ports:
        - containerPort: 9443
          name: https
        readinessProbe:
          httpGet:
            path: /readyz
            port: https
            scheme: HTTPS
          periodSeconds: 2
          timeoutSeconds: 2
        resources:
          limits:
            memory: 512Mi
          requests:
            cpu: 50m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /etc/admitctl/config
          name: config
          readOnly: true
        - mountPath: /etc/admitctl/tls
          name: tls
          readOnly: true
      hostNetwork: false
      imagePullSecrets: []
      nodeSelector: {}
      priorityClassName: ''
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: lambda-admission
      tolerations: []
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/instance: lambda-admission
            app.kubernetes.io/name: lambda-admission
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - configMap:
          name: lambda-admission
        name: config
      - name: tls
        secret:
          secretName: lambda-admission-chart
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  annotations:
    lambda-admission/configured-in: admission/lambda-admission
  labels:
    app.kubernetes.io/instance: lambda-admission
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: lambda-admission
    app.kubernetes.io/version: 0.1.0
  name: lambda-admission-deployment-validate
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: lambda-admission
      namespace: admission
      path: /validate
      port: 9443
  failurePolicy: Fail
  matchConditions:
  - expression: oldObject == null || !has(oldObject.metadata.deletionTimestamp) ||
      object.?spec != oldObject.?spec
    name: not-finishing-a-deletion
  matchPolicy: Equivalent
  name: vdeployment.kb.io
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - admission
      - kube-node-lease
      - kube-public
      - kube-system
  objectSelector: {}
  rules:
  - apiGroups:
    - apps
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - deployments
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 10
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  annotations:
    lambda-admission/configured-in: admission/lambda-admission
  labels:
    app.kubernetes.io/instance: lambda-admission
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: lambda-admission
    app.kubernetes.io/version: 0.1.0
  name: lambda-admission-policy-validate
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: lambda-admission
      namespace: admission
      path: /validate-policies/route-a11
      port: 9443
  failurePolicy: Fail
  matchConditions:
  - expression: '!(request.resource.group + ''/'' + request.resource.resource in ["/events","/nodes","/secrets","authentication.k8s.io/selfsubjectreviews","authentication.k8s.io/tokenreviews","authorization.k8s.io/localsubjectaccessreviews","authorization.k8s.io/selfsubjectaccessreviews","authorization.k8s.io/selfsubjectrulesreviews","authorization.k8s.io/subjectaccessreviews","coordination.k8s.io/leases","events.k8s.io/events"])'
    name: not-withheld
  matchPolicy: Equivalent
  name: a11.validate.policies.lambda-admission
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - admission
      - kube-node-lease
      - kube-public
      - kube-system
  objectSelector: {}
  rules:
  - apiGroups:
    - ''
    apiVersions:
    - '*'
    operations:
    - '*'
    resources:
    - configmaps
    scope: '*'
  - apiGroups:
    - ''
    apiVersions:
    - '*'
    operations:
    - '*'
    resources:
    - serviceaccounts
    scope: '*'
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: lambda-admission
      namespace: admission
      path: /validate-policies/route-0
      port: 9443
  failurePolicy: Fail
  matchConditions:
  - expression: request.dryRun && object.metadata.?labels[?'lambda-admission/probe'].hasValue()
    name: is-a-probe
  matchPolicy: Equivalent
  name: 0.validate.policies.lambda-admission
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - admission
      - kube-node-lease
      - kube-public
      - kube-system
  objectSelector: {}
  rules:
  - apiGroups:
    - ''
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - configmaps
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 10
