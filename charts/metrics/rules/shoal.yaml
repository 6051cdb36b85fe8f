# The chart adds the label part_of, and a runbook_url made from the alert's name.
groups:
  - name: shoal
    rules:
      - alert: ShoalServiceDown
        expr: max by (area, shoal_service) (shoal_service_up) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Shoal's service {{ $labels.shoal_service }} isn't running.
          description: No replica holds its Lease, so nothing acts on its objects. What it has installed keeps working.

      - alert: ShoalMetricsAbsent
        expr: absent(shoal_service_up)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Prometheus gets no series from Shoal's metrics service.
          description: Most of Shoal's other alerts can't fire until it does.

      # A failed node is not tried again by itself, so there is nothing to wait for.
      - alert: ShoalRolloutNodeFailed
        expr: max by (rollout, node, reason) (shoal_rollout_node_failed)
        labels: {severity: warning}
        annotations:
          summary: Rollout {{ $labels.rollout }} failed on node {{ $labels.node }} ({{ $labels.reason }}).
          description: kubectl shoal status shows the cause.

      - alert: ShoalRolloutStalled
        expr: max by (rollout) (shoal_rollout_stalled_seconds) > 300
        labels: {severity: warning}
        annotations:
          summary: Rollout {{ $labels.rollout }} has been stalled for {{ $value | humanizeDuration }}.
          description: It won't go on until someone acts. kubectl shoal status shows the cause.

      - alert: ShoalObjectStalled
        expr: max by (area, kind, object, reason) (shoal_object_condition{condition="Stalled", kind!="RuntimeRollout"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.kind }} {{ $labels.object }} is stalled ({{ $labels.reason }}).'
          description: It won't go on until someone acts. kubectl shoal status shows the cause.

      # A large rollout may progress for hours, and each of its nodes has a timeout of its own.
      - alert: ShoalObjectWaiting
        expr: max by (area, kind, object, reason) (shoal_object_condition{condition="Reconciling", reason!~"Progressing|Paused"}) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.kind }} {{ $labels.object }} has waited for an hour ({{ $labels.reason }}).'
          description: kubectl shoal status shows what for.

      # The back-off is at most 30 s, so one object that keeps failing gives 10 or more failures in 5 minutes.
      - alert: ShoalSyncFailing
        expr: |
          sum by (shoal_service, loop) (
            increase(shoal_sync_duration_seconds_count{result="failed"}[5m])
            * on (job, instance) group_left (shoal_service) max by (job, instance, shoal_service) (shoal_build_info)
          ) > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Shoal's service {{ $labels.shoal_service }} keeps failing to sync a {{ $labels.loop }}.
          description: Its log has the error, in the lines that say "sync failed".
