apiVersion: v2
name: providers
description: Declares Cluster API providers, for provider-installer to install
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
annotations:
  # Its objects need provider-installer's CRDs, so it is a release of its own and no part of the umbrella chart.
  shoal.dev/standalone: "true"
dependencies:
  - name: common
    version: 0.1.0
    repository: file://../common
