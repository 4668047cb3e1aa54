apiVersion: apps/v1
kind: Deployment
metadata: {{- include "admission.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    # On the host's network, a second Pod has no port on the same node.
    rollingUpdate: {maxSurge: 1, maxUnavailable: {{ ternary 1 0 .Values.hostNetwork }}}
  selector:
    matchLabels: {{- include "admission.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "admission.labels" . | nindent 8 }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      serviceAccountName: {{ include "admission.name" . }}
      hostNetwork: {{ .Values.hostNetwork }}
      priorityClassName: {{ .Values.priorityClassName | quote }}
      imagePullSecrets: {{- toYaml .Values.imagePullSecrets | nindent 8 }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "admission.selector" . | nindent 14 }}
      # No runAsUser: the image has one, and OpenShift assigns its own.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: admitctl
          {{- $repository := required "set image.repository: the project's Dockerfile builds the image" .Values.image.repository }}
          image: {{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --port={{ .Values.port }}
            - --settings=/etc/admitctl/config/settings.json
            - --cert=/etc/admitctl/tls/tls.crt
            - --key=/etc/admitctl/tls/tls.key
          ports:
            - {name: https, containerPort: {{ .Values.port }}}
          readinessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /readyz}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /healthz}
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: config, mountPath: /etc/admitctl/config, readOnly: true}
            - {name: tls, mountPath: /etc/admitctl/tls, readOnly: true}
      volumes:
        - name: config
          configMap: {name: {{ include "admission.name" . }}}
        - name: tls
          secret: {secretName: {{ include "admission.certificateSecret" . }}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "admission.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "admission.selector" . | nindent 6 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "admission.metadata" . | nindent 2 }}
  {{- if eq .Values.certificate.source "openshift" }}
  annotations:
    service.beta.openshift.io/serving-cert-secret-name: {{ include "admission.certificateSecret" . }}
  {{- end }}
spec:
  selector: {{- include "admission.selector" . | nindent 4 }}
  ports:
    - {name: https, port: {{ .Values.port }}, targetPort: https}
