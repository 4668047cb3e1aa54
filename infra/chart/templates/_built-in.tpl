{{/*
For a release with no `install`. Takes `root` and a `configuration` of files/webhooks.json, and applies
the value `settings` to it as admitctl would. It gives nothing for a webhook that they leave out.
*/}}
{{- define "admission.builtIn" }}
  {{- $settings := .root.Values.settings }}
  {{- $function := trimPrefix "lambda-admission-" .configuration.metadata.name }}
  {{- $section := get $settings $function | default dict }}
  {{- $isGuarded := has $function (.root.Files.Get "files/webhooks.json" | fromJson).guarded }}
  {{- $entry := first .configuration.webhooks }}

  {{- $annotations := .configuration.metadata.annotations }}
  {{- $_ := set $annotations "lambda-admission/configured-in" (printf "%s/%s" .root.Release.Namespace (include "admission.name" .root)) }}
  {{- with $section.failurePolicy }}{{ $_ = set $annotations "lambda-admission/failure-policy" . }}{{ end }}
  {{- if eq (toString $section.claims) "false" }}{{ $_ = set $entry "sideEffects" "None" }}{{ end }}
  {{- $mode := $section.mode | default (ternary "deny" ($settings.mode | default "deny") $isGuarded) }}
  {{- $_ = set $entry "failurePolicy" ($section.failurePolicy | default (ternary "Fail" "Ignore" (eq $mode "deny"))) }}

  {{- range $leftOut := $entry.namespaceSelector.matchExpressions }}
    {{- $globs := ternary (list "openshift-*") list (not (empty (include "admission.isOpenShift" $.root))) }}
    {{- range $settings.exemptions }}
      {{- $isWhole := not (omit . "reason" "namespaces" "webhooks") }}
      {{- if and $isWhole (ternary (has $function (.webhooks | default list)) (not $isGuarded) (hasKey . "webhooks")) }}
        {{- range .namespaces }}
          {{- if regexMatch "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$" . }}{{ $_ = set $leftOut "values" (append $leftOut.values .) }}
          {{- else if regexMatch "^[-a-z0-9*?]+$" . }}{{ $globs = append $globs . }}
          {{- end }}
        {{- end }}
      {{- end }}
    {{- end }}
    {{- with $globs }}
      {{- $pattern := uniq . | sortAlpha | join "|" | replace "*" ".*" | replace "?" "." }}
      {{- $condition := dict "name" "not-exempt" "expression" (printf "!request.namespace.matches(r'^(%s)$')" $pattern) }}
      {{- $_ = set $entry "matchConditions" (append $entry.matchConditions $condition) }}
    {{- end }}
  {{- end }}
  {{- if include "admission.isEnabled" (dict "settings" $settings "section" $section) }}{{ toJson .configuration }}{{ end }}
{{- end }}

{{/* Takes the `settings` and a built-in webhook's `section` of them. */}}
{{- define "admission.isEnabled" }}
  {{- if ne (toString (ternary .settings.builtins .section.enabled (kindIs "invalid" .section.enabled))) "false" }}true{{ end }}
{{- end }}
