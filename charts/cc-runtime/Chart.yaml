apiVersion: v2
name: cc-runtime
description: Rolls out CcRuntimes, in place of the Confidential Containers operator
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
annotations:
  shoal.dev/crds: ccruntimes.confidentialcontainers.org
  shoal.dev/enabled-by-default: "true"
dependencies:
  - name: common
    version: 0.1.0
    repository: file://../common
