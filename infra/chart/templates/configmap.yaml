{{- if hasKey .Values.settings "policies" }}
{{- fail "settings.policies names files that the Pods do not have: give each file's text under `policies`" }}
{{- end }}
{{- $settings := deepCopy .Values.settings }}
{{- /* The Pods host every webhook, so that one is there before it is registered. */}}
{{- range $function, $_ := (.Files.Get "files/webhooks.json" | fromJson).hooks }}
  {{- with get $settings $function }}{{ $_ := unset . "enabled" }}{{ end }}
{{- end }}
{{- $files := dict }}
{{- range $name, $text := .Values.policies }}
  {{- $_ := set $files (printf "policy-%s.yaml" $name) $text }}
{{- end }}
{{- with $files }}{{ $_ := set $settings "policies" (keys . | sortAlpha) }}{{ end }}
# One ConfigMap, so that the kubelet swaps the settings and the policies together.
apiVersion: v1
kind: ConfigMap
metadata: {{- include "admission.metadata" . | nindent 2 }}
data: {{- set $files "settings.json" (toPrettyJson $settings) | toYaml | nindent 2 }}
