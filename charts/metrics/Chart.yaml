apiVersion: v2
name: metrics
description: Prometheus series, alerts and Grafana dashboards for all of Shoal
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
annotations:
  shoal.dev/enabled-by-default: "true"
dependencies:
  - name: common
    version: 0.1.0
    repository: file://../common
