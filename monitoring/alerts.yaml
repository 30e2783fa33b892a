# Go programs export some of the same metrics. Only a manager of informers has
# event_loop_blocked_seconds_total, so `and on (job)` with it keeps these rules to ours.
groups:
  - name: informers
    rules:
      - alert: ControllerFailing
        expr: |
          sum by (job, controller) (rate(controller_runtime_reconcile_errors_total[30m]))
            / sum by (job, controller) (rate(controller_runtime_reconcile_total[30m])) > 0.1
          and on (job) event_loop_blocked_seconds_total
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of the reconciles of {{ $labels.controller }} fail.
          description: The debug page lists the keys, and `informers explain` tells why.

      - alert: ControllerFallingBehind
        expr: |
          sum by (job, controller) (workqueue_depth) > 100
          and on (job) event_loop_blocked_seconds_total
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 100 keys keep waiting for {{ $labels.controller }}.
          description: Raise workers= or --qps, or add shards.

      - alert: ReconcileStuck
        expr: |
          workqueue_longest_running_processor_seconds > 600
          and on (job) event_loop_blocked_seconds_total
        labels: {severity: warning}
        annotations:
          summary: A reconcile of {{ $labels.controller }} has run for over 10 minutes.
          description: The debug page shows where it awaits.

      - alert: ControllerHotLoop
        expr: controller_hot_keys > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.controller }} never settles on some keys."
          description: The log and the debug page name the field that keeps changing.

      - alert: EventLoopBlocked
        expr: sum by (job, instance) (rate(event_loop_blocked_seconds_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The event loop of {{ $labels.instance }} is blocked over 5% of the time.
          description: The log and the debug page name the reconciler and the line.

      - alert: InformerStale
        expr: informer_healthy == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The cache of {{ $labels.name }} is unsynced or stale.
          description: /readyz gives the reason.

      - alert: ObjectsSetAside
        expr: informer_objects_set_aside > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Some objects of {{ $labels.name }} do not fit their class.
          description: They are not reconciled. The debug page names each, with the field.

      - alert: ApiRequestsFailing
        expr: |
          sum by (job, host) (rate(rest_client_requests_total{code=~"401|403|429|5..|<error>"}[5m]))
            / sum by (job, host) (rate(rest_client_requests_total[5m])) > 0.1
          and on (job) event_loop_blocked_seconds_total
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of the requests to {{ $labels.host }} fail.
          description: The log has the answers.

      - alert: NoLeader
        expr: |
          max by (job, name) (leader_election_master_status) == 0
          and on (job) event_loop_blocked_seconds_total
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica holds the Lease {{ $labels.name }}.
          description: Check that the replicas may read and write it.

      - alert: ShardUnheld
        expr: max by (job, name, shard) (shard_held) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica holds shard {{ $labels.shard }} of {{ $labels.name }}.
          description: Its keys are not reconciled. Check that all replicas have the same --shards.
