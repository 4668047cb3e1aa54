{{- $shipped := (.Files.Get "files/webhooks.json" | fromJson).rbac }}
{{- $maintenance := get .Values.settings "nodemaintenance-validate" | default dict }}
{{- $roles := list }}
{{- $rules := .Values.rbac.extraRules }}
{{- if .Values.policies }}
  {{- $forSelectors := dict "apiGroups" (list "") "resources" (list "namespaces") "verbs" (list "get") }}
  {{- $rules = concat $rules (list $forSelectors) (include "admission.lookups" . | fromJson).rules }}
{{- end }}
{{- if ne (toString $maintenance.enabled) "false" }}
  {{- $rules = concat $rules (get $shipped "reader.yaml") }}
  {{- /* With a hosted control plane, there is no such namespace. */}}
  {{- if and (include "admission.isOpenShift" .) (or (lookup "v1" "Namespace" "" "openshift-etcd") (not (lookup "v1" "Namespace" "" "kube-system"))) }}
    {{- $roles = append $roles (dict "suffix" "-etcd" "namespace" "openshift-etcd" "rules" (get $shipped "openshift-etcd.yaml")) }}
  {{- end }}
  {{- if $maintenance.claims }}
    {{- $namespace := $maintenance.claimsNamespace | default "lambda-admission" }}
    {{- $roles = append $roles (dict "suffix" "-claims" "namespace" $namespace "rules" (get $shipped "claims.yaml")) }}
  {{- end }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "admission.metadata" . | nindent 2 }}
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
