apiVersion: v2
name: cluster-status
description: Sums up each installed area of Shoal in a ClusterOperator
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
annotations:
  shoal.dev/openshift-crds: clusteroperators.config.openshift.io
  shoal.dev/enabled-by-default: "true"
dependencies:
  - name: common
    version: 0.1.0
    repository: file://../common
