# For clusters without OpenShift's cluster-version operator, which has alerts of these names.
groups:
  - name: shoal-cluster-operators
    rules:
      - alert: ClusterOperatorDown
        expr: max by (name) (cluster_operator_up) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Area {{ $labels.name }} is not known to be available.
          description: kubectl get clusteroperator {{ $labels.name }} -o yaml shows the cause.

      - alert: ClusterOperatorDegraded
        expr: |
          max by (name) (cluster_operator_up)
          unless max by (name) (cluster_operator_conditions{condition="Degraded"}) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Area {{ $labels.name }} is degraded, or doesn't report.
          description: kubectl get clusteroperator {{ $labels.name }} -o yaml shows the cause.

      # The reason is a label, so each change starts another series.
      - alert: ClusterOperatorFlapping
        expr: changes(max by (name) (cluster_operator_up)[2m:15s]) > 2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Area {{ $labels.name }} keeps going down and coming back.
          description: One of its services is probably restarting again and again.

      - alert: ClusterNotUpgradeable
        expr: max by (name) (cluster_operator_conditions{condition="Upgradeable"}) == 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Area {{ $labels.name }} should be fixed before the cluster is upgraded.
          description: kubectl get clusteroperator {{ $labels.name }} -o yaml shows the cause.
