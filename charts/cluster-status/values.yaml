# How long a fault that may pass, such as a stopped service, must last to count as Degraded.
degradedAfter: 2m

openshift:
  # Report Upgradeable=False while an area is degraded, which keeps a minor upgrade of the cluster from starting.
  blockUpgrades: false
  # Write the platform's own ClusterOperator of an area, such as image-registry, and not shoal-<area> beside it.
  # Stop the platform's operator first. Cluster upgrades wait for that object.
  replacePlatform: false

resources:
  requests: {cpu: 5m, memory: 32Mi}
  limits: {memory: 128Mi}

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
