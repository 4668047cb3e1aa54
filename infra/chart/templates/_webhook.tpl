{{/*
Takes `root`, a `function` with its `hook` and `section`, and an `entry` of files/webhooks.json. Fits the
entry to the release and its settings, as `admitctl manifests` would.
*/}}
{{- define "admission.webhook" }}
  {{- $entry := deepCopy .entry }}
  {{- $release := .root.Release }}
  {{- $settings := .root.Values.settings }}
  {{- $_ := set $entry.clientConfig.service "namespace" $release.Namespace }}
  {{- $_ = set $entry.clientConfig.service "name" (include "admission.name" .root) }}
  {{- $_ = set $entry.clientConfig.service "port" (int .root.Values.port) }}
  {{- with .caBundle }}{{ $_ = set $entry.clientConfig "caBundle" . }}{{ end }}
  {{- if eq (toString .section.claims) "false" }}{{ $_ = set $entry "sideEffects" "None" }}{{ end }}

  {{- $mode := .section.mode | default (ternary "deny" ($settings.mode | default "deny") .hook.isGuarded) }}
  {{- $_ = set $entry "failurePolicy" (.section.failurePolicy | default (ternary "Fail" "Ignore" (and .enforces (eq $mode "deny")))) }}

  {{- with $entry.namespaceSelector }}
    {{- $leftOut := first .matchExpressions }}
    {{- $names := append (without $leftOut.values $.placeholder) $release.Namespace }}
    {{- $globs := ternary (list "openshift-*") list (not (empty (include "admission.isOpenShift" $.root))) }}
    {{- range $settings.exemptions }}
      {{- $isWhole := not (omit . "reason" "namespaces" "webhooks") }}
      {{- if and $isWhole (ternary (has $.function (.webhooks | default list)) (not $.hook.isGuarded) (hasKey . "webhooks")) }}
        {{- range .namespaces }}
          {{- if regexMatch "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$" . }}{{ $names = append $names . }}
          {{- else if regexMatch "^[-a-z0-9*?]+$" . }}{{ $globs = append $globs . }}
          {{- end }}
        {{- end }}
      {{- end }}
    {{- end }}
    {{- $_ = set $leftOut "values" (uniq $names | sortAlpha) }}
    {{- with $globs }}
      {{- $pattern := uniq . | sortAlpha | join "|" | replace "*" ".*" | replace "?" "." }}
      {{- $guard := ternary "!has(request.namespace) || " "" $.hook.takesPolicies }}
      {{- $condition := dict "name" "not-exempt" "expression" (printf "%s!request.namespace.matches(r'^(%s)$')" $guard $pattern) }}
      {{- $_ = set $entry "matchConditions" (append $entry.matchConditions $condition) }}
    {{- end }}
  {{- end }}
  {{- toJson $entry }}
{{- end }}
