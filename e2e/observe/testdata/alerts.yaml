# promtool's tests of the rules that charts/metrics renders. Each alert is seen quiet, and then firing.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  # Two replicas of metrics report one stopped service, and then go silent themselves.
  - interval: 1m
    input_series:
      - series: 'shoal_service_up{area="a", shoal_service="nova", instance="1"}'
        values: '1 0+0x4 stale'
      - series: 'shoal_service_up{area="a", shoal_service="nova", instance="2"}'
        values: '1 0+0x4 stale'
    alert_rule_test:
      - {alertname: ShoalServiceDown, eval_time: 2m, exp_alerts: []}
      - alertname: ShoalServiceDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {part_of: shoal, severity: warning, area: a, shoal_service: nova}
            exp_annotations:
              summary: Shoal's service nova isn't running.
              description: No replica holds its Lease, so nothing acts on its objects. What it has installed keeps working.
              runbook_url: https://runbook#shoalservicedown
      - {alertname: ShoalMetricsAbsent, eval_time: 10m, exp_alerts: []}
      - alertname: ShoalMetricsAbsent
        eval_time: 11m
        exp_alerts:
          - exp_labels: {part_of: shoal, severity: warning}
            exp_annotations:
              summary: Prometheus gets no series from Shoal's metrics service.
              description: Most of Shoal's other alerts can't fire until it does.
              runbook_url: https://runbook#shoalmetricsabsent

  # A node fails and the rollout halts. Its owner stalls with it.
  - interval: 1m
    input_series:
      - series: 'shoal_rollout_node_failed{rollout="kata", node="node-2", reason="NoHandler"}'
        values: '_ 1+0x10'
      - series: 'shoal_rollout_stalled_seconds{rollout="kata"}'
        values: '0+60x10'
      - series: 'shoal_object_condition{area="a", kind="RuntimeRollout", object="kata", condition="Stalled", reason="Halted"}'
        values: '1+0x10'
      - series: 'shoal_object_condition{area="a", kind="KataConfig", object="example", condition="Stalled", reason="Halted"}'
        values: '1+0x10'
    alert_rule_test:
      - {alertname: ShoalRolloutNodeFailed, eval_time: 0m, exp_alerts: []}
      - alertname: ShoalRolloutNodeFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: {part_of: shoal, severity: warning, rollout: kata, node: node-2, reason: NoHandler}
            exp_annotations:
              summary: Rollout kata failed on node node-2 (NoHandler).
              description: kubectl shoal status shows the cause.
              runbook_url: https://runbook#shoalrolloutnodefailed
      - {alertname: ShoalRolloutStalled, eval_time: 5m, exp_alerts: []}
      - alertname: ShoalRolloutStalled
        eval_time: 6m
        exp_alerts:
          - exp_labels: {part_of: shoal, severity: warning, rollout: kata}
            exp_annotations:
              summary: Rollout kata has been stalled for 6m 0s.
              description: It won't go on until someone acts. kubectl shoal status shows the cause.
              runbook_url: https://runbook#shoalrolloutstalled
      - {alertname: ShoalObjectStalled, eval_time: 4m, exp_alerts: []}
      - alertname: ShoalObjectStalled
        eval_time: 5m
        exp_alerts:
          - exp_labels: {part_of: shoal, severity: warning, area: a, kind: KataConfig, object: example, reason: Halted}
            exp_annotations:
              summary: KataConfig example is stalled (Halted).
              description: It won't go on until someone acts. kubectl shoal status shows the cause.
              runbook_url: https://runbook#shoalobjectstalled

  # Neither a long rollout nor a paused one is waiting.
  - interval: 1m
    input_series:
      - series: 'shoal_object_condition{area="a", kind="RuntimeRollout", object="long", condition="Reconciling", reason="Progressing"}'
        values: '1+0x70'
      - series: 'shoal_object_condition{area="a", kind="RuntimeRollout", object="paused", condition="Reconciling", reason="Paused"}'
        values: '1+0x70'
      - series: 'shoal_object_condition{area="a", kind="RuntimeRollout", object="held", condition="Reconciling", reason="Draining"}'
        values: '1+0x70'
    alert_rule_test:
      - {alertname: ShoalObjectWaiting, eval_time: 59m, exp_alerts: []}
      - alertname: ShoalObjectWaiting
        eval_time: 60m
        exp_alerts:
          - exp_labels: {part_of: shoal, severity: warning, area: a, kind: RuntimeRollout, object: held, reason: Draining}
            exp_annotations:
              summary: RuntimeRollout held has waited for an hour (Draining).
              description: kubectl shoal status shows what for.
              runbook_url: https://runbook#shoalobjectwaiting

  # One loop fails at the longest back-off, and another only now and then.
  - interval: 1m
    input_series:
      - series: 'shoal_build_info{job="j", instance="1", shoal_service="nova", version="1"}'
        values: '1+0x30'
      - series: 'shoal_sync_duration_seconds_count{job="j", instance="1", loop="Nova", result="failed"}'
        values: '0+2x30'
      - series: 'shoal_sync_duration_seconds_count{job="j", instance="1", loop="NovaCell", result="failed"}'
        values: '0+0.5x30'
    alert_rule_test:
      - {alertname: ShoalSyncFailing, eval_time: 15m, exp_alerts: []}
      - alertname: ShoalSyncFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {part_of: shoal, severity: warning, shoal_service: nova, loop: Nova}
            exp_annotations:
              summary: Shoal's service nova keeps failing to sync a Nova.
              description: Its log has the error, in the lines that say "sync failed".
              runbook_url: https://runbook#shoalsyncfailing

  # The sandboxed-containers operator's rules.
  - interval: 1m
    input_series:
      - series: 'kata_remote_workload_failure_ratio'
        values: '25+0x9 40+0x40'
      - series: 'shoal_objects{kind="KataConfig", state="done"}'
        values: '0 1'
      - series: 'kata_monitor_running_shim_count{instance="1"}'
        values: '2'
      - series: 'kata_monitor_running_shim_count{instance="2"}'
        values: '3'
    alert_rule_test:
      - {alertname: KataRemoteWorkloadFailureHigh, eval_time: 39m, exp_alerts: []}
      - alertname: KataRemoteWorkloadFailureHigh
        eval_time: 40m
        exp_alerts:
          - exp_labels: {part_of: shoal, severity: warning}
            exp_annotations:
              summary: 40% of the peer pods have failed.
              description: Pods of class kata-remote that are only Pending don't count.
              runbook_url: https://runbook#kataremoteworkloadfailurehigh
      - {alertname: kata_active_instance, eval_time: 0m, exp_alerts: []}
      - alertname: kata_active_instance
        eval_time: 1m
        exp_alerts:
          - exp_labels: {part_of: shoal, severity: info}
            exp_annotations:
              summary: This cluster has a KataConfig.
              description: The alert fires for as long as it has, and needs no action.
              runbook_url: https://runbook#kata_active_instance
    promql_expr_test:
      - expr: cluster:kata_monitor_running_shim_count:sum
        eval_time: 1m
        exp_samples: [{labels: 'cluster:kata_monitor_running_shim_count:sum', value: 5}]

  # Area a is down and degraded, and b is well.
  - interval: 1m
    input_series:
      - series: 'cluster_operator_up{name="a"}'
        values: '0+0x70'
      - series: 'cluster_operator_conditions{name="a", condition="Degraded"}'
        values: '_x15 1+0x55'
      - series: 'cluster_operator_conditions{name="a", condition="Upgradeable"}'
        values: '0+0x70'
      - series: 'cluster_operator_up{name="b"}'
        values: '1+0x70'
      - series: 'cluster_operator_conditions{name="b", condition="Degraded"}'
        values: '0+0x70'
      - series: 'cluster_operator_conditions{name="b", condition="Upgradeable"}'
        values: '1+0x70'
    alert_rule_test:
      - {alertname: ClusterOperatorDown, eval_time: 9m, exp_alerts: []}
      - alertname: ClusterOperatorDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {part_of: shoal, severity: critical, name: a}
            exp_annotations:
              summary: Area a is not known to be available.
              description: kubectl get clusteroperator a -o yaml shows the cause.
              runbook_url: https://runbook#clusteroperatordown
      - {alertname: ClusterOperatorDegraded, eval_time: 29m, exp_alerts: []}
      - alertname: ClusterOperatorDegraded
        eval_time: 30m
        exp_alerts:
          - exp_labels: {part_of: shoal, severity: warning, name: a}
            exp_annotations:
              summary: Area a is degraded, or doesn't report.
              description: kubectl get clusteroperator a -o yaml shows the cause.
              runbook_url: https://runbook#clusteroperatordegraded
      - {alertname: ClusterNotUpgradeable, eval_time: 59m, exp_alerts: []}
      - alertname: ClusterNotUpgradeable
        eval_time: 60m
        exp_alerts:
          - exp_labels: {part_of: shoal, severity: info, name: a}
            exp_annotations:
              summary: Area a should be fixed before the cluster is upgraded.
              description: kubectl get clusteroperator a -o yaml shows the cause.
              runbook_url: https://runbook#clusternotupgradeable

  # It changes every 30 s.
  - interval: 30s
    input_series:
      - series: 'cluster_operator_up{name="a"}'
        values: '1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0'
    alert_rule_test:
      - {alertname: ClusterOperatorFlapping, eval_time: 10m, exp_alerts: []}
      - alertname: ClusterOperatorFlapping
        eval_time: 14m
        exp_alerts:
          - exp_labels: {part_of: shoal, severity: warning, name: a}
            exp_annotations:
              summary: Area a keeps going down and coming back.
              description: One of its services is probably restarting again and again.
              runbook_url: https://runbook#clusteroperatorflapping
