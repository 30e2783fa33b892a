# promtool test rules monitoring/alerts_test.yaml
rule_files: [alerts.yaml]
tests:
  - name: every alert fires for lasting trouble, and only for our jobs
    interval: 1m
    input_series:
      - {series: 'event_loop_blocked_seconds_total{job="j", instance="i"}', values: 0+6x30}
      - {series: 'controller_runtime_reconcile_errors_total{job="j", controller="c"}', values: 0+20x30}
      - {series: 'controller_runtime_reconcile_total{job="j", controller="c"}', values: 0+100x30}
      - {series: 'workqueue_depth{job="j", controller="c", priority="0"}', values: 60x30}
      - {series: 'workqueue_depth{job="j", controller="c", priority="-100"}', values: 60x30}
      - {series: 'workqueue_longest_running_processor_seconds{job="j", controller="c"}', values: 0+60x30}
      - {series: 'controller_hot_keys{job="j", controller="c"}', values: 1x30}
      - {series: 'informer_healthy{job="j", name="Pod"}', values: 0x30}
      - {series: 'informer_objects_set_aside{job="j", name="Pod"}', values: 2x30}
      - {series: 'rest_client_requests_total{job="j", host="h", code="200"}', values: 0+80x30}
      - {series: 'rest_client_requests_total{job="j", host="h", code="<error>"}', values: 0+20x30}
      - {series: 'leader_election_master_status{job="j", name="lock"}', values: 0x30}
      - {series: 'shard_held{job="j", name="lock", shard="3"}', values: 0x30}
      - {series: 'workqueue_depth{job="go", controller="c"}', values: 999x30}
      - {series: 'leader_election_master_status{job="go", name="lock"}', values: 0x30}
    promql_expr_test:
      - expr: count by (alertname, job) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="ControllerFailing", job="j"}', value: 1}
          - {labels: '{alertname="ControllerFallingBehind", job="j"}', value: 1}
          - {labels: '{alertname="ReconcileStuck", job="j"}', value: 1}
          - {labels: '{alertname="ControllerHotLoop", job="j"}', value: 1}
          - {labels: '{alertname="EventLoopBlocked", job="j"}', value: 1}
          - {labels: '{alertname="InformerStale", job="j"}', value: 1}
          - {labels: '{alertname="ObjectsSetAside", job="j"}', value: 1}
          - {labels: '{alertname="ApiRequestsFailing", job="j"}', value: 1}
          - {labels: '{alertname="NoLeader", job="j"}', value: 1}
          - {labels: '{alertname="ShardUnheld", job="j"}', value: 1}
    alert_rule_test:
      - alertname: InformerStale
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: j, name: Pod, severity: critical}
            exp_annotations:
              summary: The cache of Pod is unsynced or stale.
              description: /readyz gives the reason.

  - name: none fires for a start-up, a hand-over, a standby or a few errors
    interval: 1m
    input_series:
      - {series: 'event_loop_blocked_seconds_total{job="j", instance="i"}', values: 0 20x29}
      - {series: 'controller_runtime_reconcile_errors_total{job="j", controller="c"}', values: 0+5x30}
      - {series: 'controller_runtime_reconcile_total{job="j", controller="c"}', values: 0+100x30}
      - {series: 'workqueue_depth{job="j", controller="c"}', values: 5000-500x10 0x19}
      - {series: 'workqueue_longest_running_processor_seconds{job="j", controller="c"}', values: 0+60x5 0x24}
      - {series: 'controller_hot_keys{job="j", controller="c"}', values: 1 1 0x28}
      - {series: 'informer_healthy{job="j", name="Pod"}', values: 0 0 1x28}
      - {series: 'informer_objects_set_aside{job="j", name="Pod"}', values: 1x5 0x24}
      - {series: 'rest_client_requests_total{job="j", host="h", code="200"}', values: 0+50x30}
      - {series: 'rest_client_requests_total{job="j", host="h", code="409"}', values: 0+50x30}
      - {series: 'leader_election_master_status{job="j", name="lock", instance="a"}', values: 1x9 0x20}
      - {series: 'leader_election_master_status{job="j", name="lock", instance="b"}', values: 0x10 1x19}
      - {series: 'shard_held{job="j", name="lock", shard="3", instance="a"}', values: 1x9 0x20}
      - {series: 'shard_held{job="j", name="lock", shard="3", instance="b"}', values: 0x10 1x19}
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[30m])
        eval_time: 30m
        exp_samples: []
