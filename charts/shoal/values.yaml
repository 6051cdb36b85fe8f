# Every service reads these. `helm show values` on any service's chart lists the rest:
# pull secrets, a mirror for other projects' images, monitoring and NetworkPolicies.
global:
  # Where Shoal's own images are, as <registry>/<command>:<version>.
  imageRegistry: ghcr.io/shoal-dev

# Each service has a switch. Its chart's own values go beside it, as in --set runtime-rollout.replicas=2.
# `make generate` writes the rest of this file.

# Rolls sandboxed container runtimes out to nodes, a few at a time
runtime-rollout:
  enabled: true
