{{/*
What the policies match and look up, for the registrations and the RBAC. It may say too much, since
the Pods match each request again.
*/}}

{{/* {documents: [...]}, from all the files. */}}
{{- define "admission.documents" }}
  {{- $documents := list }}
  {{- range $file, $text := .Values.policies }}
    {{- range regexSplit "(?m)^---" (trimPrefix "\ufeff" $text) -1 }}
      {{- $document := fromYaml . }}
      {{- with $document.Error }}{{ fail (printf "policies.%s cannot be read: %s" $file .) }}{{ end }}
      {{- include "admission.refuseSecretsAndTests" (dict "file" $file "document" $document) }}
      {{- $documents = concat $documents ($document.items | default (list $document)) }}
    {{- end }}
  {{- end }}
  {{- toJson (dict "documents" $documents) }}
{{- end }}

{{/* Takes a `document` and its `file`. Helm writes the ConfigMap before a Pod could refuse it. */}}
{{- define "admission.refuseSecretsAndTests" }}
  {{- $kind := .document.kind | toString | trim | lower | trimSuffix "list" }}
  {{- $version := toString .document.apiVersion }}
  {{- if and (eq $kind "secret") (not (contains "." $version)) }}
    {{- fail (printf "policies.%s holds a Secret, which would be copied into a ConfigMap: take it out" .file) }}
  {{- end }}
  {{- if and (eq $kind "test") (contains ".kyverno.io/" $version) }}
    {{- fail (printf "policies.%s is a test: take it out, with each file that `admitctl policies` leaves out" .file) }}
  {{- end }}
  {{- range .document.items }}
    {{- if kindIs "map" . }}{{ include "admission.refuseSecretsAndTests" (dict "file" $.file "document" .) }}{{ end }}
  {{- end }}
{{- end }}

{{/* Takes `documents`, a `function` and its `section`. Gives its rules, and whether any enforces. */}}
{{- define "admission.reach" }}
  {{- $verb := ternary "Mutating" "Validating" (eq .function "policy-mutate") }}
  {{- $rules := list }}
  {{- $enforces := or (eq $verb "Mutating") (has "deny" (values (.section.modes | default dict))) }}
  {{- $reinvokes := false }}
  {{- range .documents }}
    {{- $spec := .spec | default dict }}
    {{- $kind := .kind | default "" }}
    {{- $isKyverno := eq $kind (print $verb "Policy") }}
    {{- if or $isKyverno (eq $kind (print $verb "AdmissionPolicyBinding")) }}
      {{- $enforces = or $enforces (has "Deny" ($spec.validationActions | default (list "Deny"))) }}
    {{- end }}
    {{- if or $isKyverno (eq $kind (print $verb "AdmissionPolicy")) }}
      {{- $reinvokes = or $reinvokes (eq (toString $spec.reinvocationPolicy) "IfNeeded") }}
      {{- $chosen := (($spec.autogen).podControllers).controllers }}
      {{- $autogen := and $isKyverno (or (kindIs "invalid" $chosen) $chosen) }}
      {{- range ($spec.matchConstraints).resourceRules }}
        {{- $rule := merge (omit . "resourceNames") (dict "scope" "*") }}
        {{- $rules = append $rules $rule }}
        {{- if and $autogen (has "pods" .resources) }}
          {{- range $group, $resources := $.controllers }}
            {{- $rules = append $rules (merge (dict "apiGroups" (list $group) "resources" $resources) $rule) }}
          {{- end }}
        {{- end }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- toJson (dict "rules" (uniq $rules) "enforces" $enforces "reinvokes" $reinvokes) }}
{{- end }}

{{/* Takes `rules` and `withheld`. A wildcard must not send Secrets, or let an outage stop the Nodes. */}}
{{- define "admission.notWithheld" }}
  {{- $unnamed := list }}
  {{- range $key := .withheld }}
    {{- $isNamed := false }}
    {{- range $.rules }}
      {{- $parts := splitList "/" $key }}
      {{- $hasGroup := or (has "*" .apiGroups) (has (first $parts) .apiGroups) }}
      {{- range .resources }}
        {{- $isNamed = or $isNamed (and $hasGroup (eq (first (splitList "/" .)) (last $parts))) }}
      {{- end }}
    {{- end }}
    {{- if not $isNamed }}{{ $unnamed = append $unnamed $key }}{{ end }}
  {{- end -}}
  !(request.resource.group + '/' + request.resource.resource in {{ toJson $unnamed }})
{{- end }}

{{/* {rules: [...]}. A lookup's apiVersion and resource are literals, or the Pods refuse the policy. */}}
{{- define "admission.lookups" }}
  {{- $call := `(?i)resource\s*\.\s*(get|list)\(\s*['"](?:([-.\w]+)/)?\w+['"]\s*,\s*['"]([-\w]+)['"]` }}
  {{- $rules := list }}
  {{- range (include "admission.documents" . | fromJson).documents }}
    {{- $text := regexReplaceAll `\\[nrt]` (toJson .spec) " " | replace `\"` `"` }}
    {{- range regexFindAll $call $text -1 }}
      {{- $found := regexReplaceAll $call . "${1} ${2} ${3}" | lower | splitList " " }}
      {{- if ne (last $found) "secrets" }}
        {{- $rules = append $rules (dict "verbs" (slice $found 0 1) "apiGroups" (slice $found 1 2) "resources" (slice $found 2 3)) }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- toJson (dict "rules" (uniq $rules)) }}
{{- end }}
