{{/* A cluster has one release, since the names of the webhook configurations are fixed. */}}
{{- define "admission.name" }}lambda-admission{{ end }}

{{- define "admission.selector" -}}
app.kubernetes.io/name: {{ include "admission.name" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "admission.labels" -}}
{{ include "admission.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "admission.metadata" -}}
name: {{ include "admission.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "admission.labels" . | nindent 2 }}
{{- end }}

{{- define "admission.isOpenShift" }}{{ if .Capabilities.APIVersions.Has "config.openshift.io/v1" }}true{{ end }}{{ end }}

{{/* The settings in force, in JSON. */}}
{{- define "admission.settings" }}{{ (.Values.install).settings | default (toJson .Values.settings) }}{{ end }}

{{/* The data of the chart's own certificate. It is made once, and then read back. */}}
{{- define "admission.ownCertificate" }}
  {{- $stored := (lookup "v1" "Secret" .Release.Namespace (printf "%s-chart" (include "admission.name" .))).data }}
  {{- if $stored }}
    {{- toYaml $stored }}
  {{- else }}
    {{- $host := printf "%s.%s.svc" (include "admission.name" .) .Release.Namespace }}
    {{- $ca := genCA (include "admission.name" .) 3650 }}
    {{- $leaf := genSignedCert (include "admission.name" .) nil (list $host) 3650 $ca }}
    {{- toYaml (dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $leaf.Cert) "tls.key" (b64enc $leaf.Key)) }}
  {{- end }}
{{- end }}

{{/* Each source has a Secret of its own, so that none finds another's in its way. */}}
{{- define "admission.certificateSecret" }}{{ include "admission.name" . }}-{{ .Values.certificate.source }}{{ end }}
