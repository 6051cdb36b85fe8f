apiVersion: v2
name: shoal
description: All of Shoal's services in one release, each with a switch.
version: 0.1.0
appVersion: 0.1.0
# `make generate` writes the rest of this file.
dependencies:
  - {name: cc-runtime, version: 0.1.0, repository: "file://../cc-runtime", condition: cc-runtime.enabled}
  - {name: cluster-status, version: 0.1.0, repository: "file://../cluster-status", condition: cluster-status.enabled}
  - {name: feature-gates, version: 0.1.0, repository: "file://../feature-gates", condition: feature-gates.enabled}
  - {name: kata-config, version: 0.1.0, repository: "file://../kata-config", condition: kata-config.enabled}
  - {name: metrics, version: 0.1.0, repository: "file://../metrics", condition: metrics.enabled}
  - {name: provider-installer, version: 0.1.0, repository: "file://../provider-installer", condition: provider-installer.enabled}
  - {name: runtime-rollout, version: 0.1.0, repository: "file://../runtime-rollout", condition: runtime-rollout.enabled}
