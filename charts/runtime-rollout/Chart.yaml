apiVersion: v2
name: runtime-rollout
description: Rolls sandboxed container runtimes out to nodes, a few at a time
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
annotations:
  shoal.dev/crds: runtimerollouts.shoal.dev
  shoal.dev/enabled-by-default: "true"
dependencies:
  - name: common
    version: 0.1.0
    repository: file://../common
