# Every service reads these. `helm show values` on any service's chart lists the rest:
# pull secrets, a mirror for other projects' images, monitoring and NetworkPolicies.
global:
  # Where Shoal's own images are, as <registry>/<command>:<version>.
  imageRegistry: ghcr.io/shoal-dev

# Each service has a switch. Its chart's own values go beside it, as in --set runtime-rollout.replicas=2.
# `make generate` writes the rest of this file.

# Rolls out CcRuntimes, in place of the Confidential Containers operator
cc-runtime:
  enabled: true

# Sums up each installed area of Shoal in a ClusterOperator
cluster-status:
  enabled: true

# Publishes the gates of the ConfigMap osc-feature-gates as a FeatureSet
feature-gates:
  enabled: true

# Installs Kata Containers from a KataConfig, on OpenShift and on plain Kubernetes
kata-config:
  enabled: true

# Prometheus series, alerts and Grafana dashboards for all of Shoal
metrics:
  enabled: true

# Installs, upgrades and repairs Cluster API providers
provider-installer:
  enabled: false

# Rolls sandboxed container runtimes out to nodes, a few at a time
runtime-rollout:
  enabled: true
