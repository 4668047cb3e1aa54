{{- $source := .Values.certificate.source }}

{{- /* Here, so that the Secret and the webhook configurations have the same one. */}}
{{- $caBundle := "" }}
{{- if eq $source "chart" }}
{{- $certificate := include "admission.ownCertificate" . | fromYaml }}
{{- $caBundle = get $certificate "ca.crt" }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "admission.certificateSecret" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "admission.labels" . | nindent 4 }}
type: kubernetes.io/tls
data: {{- toYaml $certificate | nindent 2 }}
{{- end }}

{{- $install := .Values.install | default dict }}
{{- $configurations := deepCopy ($install.webhooks | default list) }}
{{- if not $install }}
  {{- range (.Files.Get "files/webhooks.json" | fromJson).webhooks }}
    {{- with include "admission.builtIn" (dict "root" $ "configuration" .) }}
      {{- $configurations = append $configurations (fromJson .) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- /* Nothing is checked in the release's namespace, so that neither an outage nor a policy can block a repair. */}}
{{- $namespace := .Release.Namespace }}
{{- $name := include "admission.name" . }}
{{- range $configurations }}
  {{- $_ := set .metadata "labels" (include "admission.labels" $ | fromYaml) }}
  {{- if eq $source "cert-manager" }}
    {{- $_ = set .metadata.annotations "cert-manager.io/inject-ca-from" (printf "%s/%s" $namespace $name) }}
  {{- else if eq $source "openshift" }}
    {{- $_ = set .metadata.annotations "service.beta.openshift.io/inject-cabundle" "true" }}
  {{- end }}
  {{- range $entry := .webhooks }}
    {{- $_ = merge $entry.clientConfig.service (dict "namespace" $namespace "name" $name "port" (int $.Values.port)) }}
    {{- with $caBundle }}{{ $_ = set $entry.clientConfig "caBundle" . }}{{ end }}
    {{- with $entry.namespaceSelector.matchExpressions }}
      {{- $_ = set (first .) "values" (append (first .).values $namespace | uniq | sortAlpha) }}
    {{- end }}
  {{- end }}
---
{{ toPrettyJson . }}
{{- end }}

{{- range deepCopy ($install.native | default list) }}
  {{- if and (hasPrefix "admissionregistration.k8s.io/" .apiVersion) (hasSuffix "Policy" .kind) }}
    {{- $condition := dict "name" "not-the-release-namespace" "expression" (printf "request.?namespace.orValue('') != '%s'" $namespace) }}
    {{- $_ := set .spec "matchConditions" (append (.spec.matchConditions | default list) $condition) }}
  {{- end }}
---
{{ toPrettyJson . }}
{{- end }}
