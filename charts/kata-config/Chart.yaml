apiVersion: v2
name: kata-config
description: Installs Kata Containers from a KataConfig, on OpenShift and on plain Kubernetes
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
annotations:
  shoal.dev/crds: kataconfigs.kataconfiguration.openshift.io
  shoal.dev/enabled-by-default: "true"
dependencies:
  - name: common
    version: 0.1.0
    repository: file://../common
