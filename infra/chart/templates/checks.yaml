{{- /* Refuses values that would install something else than they say. */}}
{{- $how := "run `admitctl chart-values --settings FILE --policies PATH > install.yaml`, and pass `--values install.yaml`" }}
{{- if .Values.policies }}
  {{- fail (printf "the value `policies` has been replaced by `install`. Remove `policies`, and do not pass --reuse-values this once. Then %s" $how) }}
{{- end }}
{{- if hasKey .Values.settings "policies" }}
  {{- fail (printf "settings.policies names files that the Pods do not have: %s" $how) }}
{{- end }}
{{- if and .Values.settings.reports (not .Values.install) }}
  {{- fail (printf "settings.reports needs policies, and RBAC to scan with: %s" $how) }}
{{- end }}
{{- range .Values.settings.exemptions }}
  {{- if and .namespaceSelector (not $.Values.install) }}
    {{- fail (printf "an exemption's namespaceSelector must be compiled into the webhook configurations: %s" $how) }}
  {{- end }}
{{- end }}
{{- with .Values.install }}
  {{- if ne .version $.Chart.AppVersion }}
    {{- fail (printf "`install` is from admitctl %s, and this chart is for %s. With that version, %s" .version $.Chart.AppVersion $how) }}
  {{- end }}
  {{- if and $.Values.settings (ne (toJson $.Values.settings) (fromJson .settings | toJson)) }}
    {{- fail (printf "`settings` differs from the settings that `install` was compiled with. Move it to a file, and %s" $how) }}
  {{- end }}
  {{- if and (include "admission.isOpenShift" $) (not .openshift) }}
    {{- fail "this cluster is OpenShift: pass --openshift to `admitctl chart-values`" }}
  {{- end }}
  {{- if and .native (semverCompare (printf "<%s.0-0" .kubeVersion) $.Capabilities.KubeVersion.Version) }}
    {{- fail (printf "`install` is for Kubernetes %s, and this cluster has %s: pass that as --kube-version to `admitctl chart-values`" .kubeVersion $.Capabilities.KubeVersion.Version) }}
  {{- end }}
{{- end }}
