apiVersion: v2
name: shoal
description: All of Shoal's services in one release, each with a switch.
version: 0.1.0
appVersion: 0.1.0
# `make generate` writes the rest of this file.
dependencies:
  - {name: runtime-rollout, version: 0.1.0, repository: "file://../runtime-rollout", condition: runtime-rollout.enabled}
