image:
  # Required, unless the chart came from a release. The project's Dockerfile builds the image.
  repository: ""
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# What a settings file holds, but for `policies`. The Pods reload it.
settings: {}

# The text of each policy file, under a name of your choice. The Pods reload them.
#   --set-file policies.no-latest-tag=policies/no-latest-tag/policy.yaml
policies: {}

certificate:
  # chart, cert-manager or openshift. `helm template` cannot keep the chart's own, so GitOps tools
  # that use it need one of the other two.
  source: chart

rbac:
  # The chart grants what the policies' lookups name. Add here what it takes to read their parameters.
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
