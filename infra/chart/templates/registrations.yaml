{{- $data := .Files.Get "files/webhooks.json" | fromJson }}
{{- $documents := (include "admission.documents" . | fromJson).documents }}
{{- $source := .Values.certificate.source }}

{{- /* Here, so that the Secret and the registrations have the same one. */}}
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

{{- range $function, $hook := $data.hooks }}
  {{- $section := get $.Values.settings $function | default dict }}
  {{- $entries := list $hook.entry }}
  {{- $enforces := true }}
  {{- if $hook.takesPolicies }}
    {{- $reach := include "admission.reach" (dict "documents" $documents "function" $function "section" $section "controllers" $data.controllers) | fromJson }}
    {{- $condition := dict "name" "not-withheld" "expression" (include "admission.notWithheld" (dict "rules" $reach.rules "withheld" $data.withheld)) }}
    {{- $forAll := mergeOverwrite (deepCopy $hook.entryForAll) (dict "rules" $reach.rules "matchConditions" (list $condition)) }}
    {{- if $reach.reinvokes }}{{ $_ := set $forAll "reinvocationPolicy" "IfNeeded" }}{{ end }}
    {{- $entries = ternary list (list $forAll $hook.entry) (empty $reach.rules) }}
    {{- $enforces = $reach.enforces }}
  {{- end }}
  {{- if and $entries (ne (toString $section.enabled) "false") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $hook.kind }}
metadata:
  name: {{ include "admission.name" $ }}-{{ $function }}
  labels: {{- include "admission.labels" $ | nindent 4 }}
  annotations:
    lambda-admission/configured-in: {{ $.Release.Namespace }}/{{ include "admission.name" $ }}
    {{- with $section.failurePolicy }}
    lambda-admission/failure-policy: {{ quote . }}
    {{- end }}
    {{- if eq $source "cert-manager" }}
    cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/{{ include "admission.name" $ }}
    {{- else if eq $source "openshift" }}
    service.beta.openshift.io/inject-cabundle: "true"
    {{- end }}
webhooks:
    {{- range $entries }}
    {{- $given := dict "root" $ "function" $function "hook" $hook "section" $section "entry" . "enforces" $enforces "caBundle" $caBundle "placeholder" $data.placeholder }}
  - {{ include "admission.webhook" $given | fromJson | toYaml | nindent 4 | trim }}
    {{- end }}
  {{- end }}
{{- end }}
