# Where a provider's configSecret and additionalManifests may be, besides its own namespace and this release's.
# "*" allows every namespace.
secretNamespaces: []

# A Secret in this release's namespace. Its key github-token serves the providers that have no token of their own.
githubTokenSecret: ""

# PEM certificates that are trusted for every source, besides the system's.
# For a proxy, set HTTPS_PROXY and NO_PROXY in env.
caBundle: ""

# The two sections of clusterctl's configuration file that apply here.
clusterctl:
  # Further or other sources by name: [{name: metal, type: InfrastructureProvider, url: "https://…"}]
  providers: []
  # Image overrides: {all: {repository: mirror.example.com/capi}}
  images: {}

resources:
  requests: {cpu: 10m, memory: 64Mi}
  limits: {memory: 512Mi}

# The values from here on are generated from charts/common/values/defaults.yaml.
# Shared by all Shoal charts; set once in the umbrella chart.
global:
  # Where Shoal's own images are, as <registry>/<command>:<version>.
  imageRegistry: ghcr.io/shoal-dev
  # Replaces the registry host of other projects' default images, for an air gap.
  imageMirror: ""
  imagePullPolicy: IfNotPresent
  # Such as [{name: regcred}]. They must exist in each namespace that Shoal runs pods in.
  imagePullSecrets: []
  # Environment of every controller, such as OTEL_EXPORTER_OTLP_ENDPOINT.
  env: []
  monitoring:
    # ServiceMonitors and PrometheusRules, where the cluster has those APIs.
    enabled: true
    # The labels by which your Prometheus selects them.
    labels: {}
  networkPolicy:
    # Closes a controller to all traffic but scrapes.
    enabled: false
    # The peers that may scrape. Empty: any.
    metricsFrom: []

image:
  # Empty: the chart's appVersion.
  tag: ""
  # Whole references by command, for digests or other names.
  overrides: {}

crds:
  # Switch off to manage the CRDs yourself. Uninstalling never deletes them.
  install: true

# With 2 or more, one works and the others stand by, under a disruption budget.
replicas: 1
# debug, info, warn or error.
logLevel: info
# Further environment of this controller.
env: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
