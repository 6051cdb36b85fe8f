apiVersion: v2
name: feature-gates
description: Publishes the gates of the ConfigMap osc-feature-gates as a FeatureSet
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
annotations:
  shoal.dev/crds: featuresets.shoal.dev
  shoal.dev/enabled-by-default: "true"
dependencies:
  - name: common
    version: 0.1.0
    repository: file://../common
