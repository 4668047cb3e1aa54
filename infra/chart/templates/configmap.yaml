{{- $settings := include "admission.settings" . | fromJson }}
{{- /* The Pods host every webhook, so that one is there before it is registered. But policy-background works even so. */}}
{{- $_ := unset $settings "builtins" }}
{{- range omit $settings "policy-background" }}
  {{- if kindIs "map" . }}{{ $_ = unset . "enabled" }}{{ end }}
{{- end }}
{{- $files := dict }}
{{- with (.Values.install).policies }}
  {{- $_ = set $files "policies.yaml" . }}
  {{- $_ = set $settings "policies" (keys $files) }}
{{- end }}
# One ConfigMap, so that the kubelet swaps the settings and the policies together.
apiVersion: v1
kind: ConfigMap
metadata: {{- include "admission.metadata" . | nindent 2 }}
data: {{ set $files "settings.json" (toPrettyJson $settings) | toJson }}
