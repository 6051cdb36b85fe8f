# The sandboxed-containers operator's rules, under their own names.
groups:
  - name: shoal-kata
    rules:
      - record: cluster:kata_monitor_running_shim_count:sum
        expr: sum(kata_monitor_running_shim_count)

      - alert: KataRemoteWorkloadFailureHigh
        expr: max(kata_remote_workload_failure_ratio) > 25
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | humanize }}% of the peer pods have failed.'
          description: Pods of class kata-remote that are only Pending don't count.

      - alert: kata_active_instance
        expr: sum(shoal_objects{kind="KataConfig"}) > 0
        labels: {severity: info}
        annotations:
          summary: This cluster has a KataConfig.
          description: The alert fires for as long as it has, and needs no action.
