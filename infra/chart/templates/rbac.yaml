{{- $shipped := (.Files.Get "files/webhooks.json" | fromJson).rbac }}
{{- $settings := include "admission.settings" . | fromJson }}
{{- $maintenance := get $settings "nodemaintenance-validate" | default dict }}
{{- $roles := list }}
{{- $namespaces := list }}
{{- range (.Values.install).roles }}
  {{- $roles = append $roles (merge (dict "suffix" "-policies") .) }}
  {{- if eq .namespace "lambda-admission" }}{{ $namespaces = append $namespaces .namespace }}{{ end }}
{{- end }}
{{- $rules := concat .Values.rbac.extraRules ((.Values.install).rules | default list) }}
{{- if include "admission.isEnabled" (dict "settings" $settings "section" $maintenance) }}
  {{- $rules = concat $rules (get $shipped "reader.yaml") }}
  {{- /* With a hosted control plane, there is no such namespace. */}}
  {{- if and (include "admission.isOpenShift" .) (or (lookup "v1" "Namespace" "" "openshift-etcd") (not (lookup "v1" "Namespace" "" "kube-system"))) }}
    {{- $roles = append $roles (dict "suffix" "-etcd" "namespace" "openshift-etcd" "rules" (get $shipped "openshift-etcd.yaml")) }}
  {{- end }}
  {{- if ne (toString $maintenance.claims) "false" }}
    {{- $namespace := $maintenance.claimsNamespace | default "lambda-admission" }}
    {{- $roles = append $roles (dict "suffix" "-claims" "namespace" $namespace "rules" (get $shipped "claims.yaml")) }}
    {{- $namespaces = append $namespaces $namespace }}
  {{- end }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "admission.metadata" . | nindent 2 }}
{{- range uniq $namespaces }}
{{- /* Helm refuses a namespace that someone else made. With no cluster to ask, only the default one is taken to be ours. */}}
{{- $live := lookup "v1" "Namespace" "" . }}
{{- $isMissing := and (not $live) (or (eq . "lambda-admission") (lookup "v1" "Namespace" "" "kube-system")) }}
{{- $owner := list (dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" $live) (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $live) }}
{{- if and (ne . $.Release.Namespace) (or $isMissing (deepEqual $owner (list $.Release.Namespace $.Release.Name))) }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote . }}
  labels: {{- include "admission.labels" $ | nindent 4 }}
  # It may hold more than this release's Leases and records.
  annotations: {helm.sh/resource-policy: keep}
{{- end }}
{{- end }}
{{- range append $roles (dict "suffix" "" "rules" (uniq $rules)) }}
{{- $kind := ternary "Role" "ClusterRole" (hasKey . "namespace") }}
{{- $name := printf "%s-serve%s" (include "admission.name" $) .suffix }}
{{- $metadata := merge (dict "name" $name "labels" (include "admission.labels" $ | fromYaml)) (pick . "namespace") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "admission.name" $ }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
