apiVersion: v2
name: provider-installer
description: Installs, upgrades and repairs Cluster API providers
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
annotations:
  shoal.dev/crds: >-
    coreproviders.operator.cluster.x-k8s.io,
    bootstrapproviders.operator.cluster.x-k8s.io,
    controlplaneproviders.operator.cluster.x-k8s.io,
    infrastructureproviders.operator.cluster.x-k8s.io,
    ipamproviders.operator.cluster.x-k8s.io,
    runtimeextensionproviders.operator.cluster.x-k8s.io,
    addonproviders.operator.cluster.x-k8s.io
dependencies:
  - name: common
    version: 0.1.0
    repository: file://../common
