# Holds layered-image-deploy-cm and kata-monitor. It is created if absent, and kept.
originalNamespace: openshift-sandboxed-containers-operator

machineConfig:
  # The node image's extension; OKD calls it kata-containers. Changing it reboots the nodes.
  # Empty: the one that is installed, and for a new KataConfig sandboxed-containers.
  extension: ""

nodePods:
  # The payload of a new KataConfig where there is no machine-config operator. One that is installed
  # keeps its payload, until you set its annotation shoal.dev/payload-image.
  defaultImage: quay.io/kata-containers/kata-deploy:4.1.0

monitor:
  # kata-monitor runs only where Kata comes from OpenShift's packages. Empty: nowhere.
  image: registry.redhat.io/openshift-sandboxed-containers/osc-monitor-rhel9:1.8.0

resources:
  requests: {cpu: 10m, memory: 32Mi}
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
