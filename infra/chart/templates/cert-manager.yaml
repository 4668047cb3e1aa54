{{- if eq .Values.certificate.source "cert-manager" }}
{{- $name := include "admission.name" . }}
# A CA of its own, so that renewing the serving certificate changes no webhook configuration.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-ca
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "admission.labels" . | nindent 4 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-ca
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "admission.labels" . | nindent 4 }}
spec:
  isCA: true
  commonName: {{ $name }}
  duration: 87600h
  privateKey: {rotationPolicy: Never}
  secretName: {{ $name }}-ca
  issuerRef: {name: {{ $name }}-ca}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "admission.metadata" . | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "admission.metadata" . | nindent 2 }}
spec:
  dnsNames: [{{ $name }}.{{ .Release.Namespace }}.svc]
  secretName: {{ include "admission.certificateSecret" . }}
  issuerRef: {name: {{ $name }}}
{{- end }}
