image:
  # Required, unless the chart came from a release. The project's Dockerfile builds the image.
  repository: ""
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Your settings and policies, as `admitctl chart-values` prints them. Without it, the release has the
# built-in webhooks alone.
install: {}

# For a release with no `install`: what a settings file holds, but for `policies`. The Pods reload it.
settings: {}

certificate:
  # chart, cert-manager or openshift. `helm template` cannot keep the chart's own, so GitOps tools
  # that use it need one of the other two.
  source: chart

rbac:
  # More rules for the Pods' ClusterRole. `install` brings those that the policies need.
  extraRules: []

# The Service's and the Pods'. The control plane must be able to reach it.
port: 9443
# For a control plane that cannot reach the Pods' own addresses.
hostNetwork: false

replicas: 2
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 512Mi}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
