# Example alerts, as a Prometheus rule file. They expect each installation to be scraped as a job of its own.
groups:
  - name: wakeless
    rules:
      - alert: WakelessHasNoLeader
        expr: max by (job) (wakeless_leader) == 0 or absent(wakeless_leader)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No controller is driving runs, so nothing starts and nothing is cleaned up.
      - alert: WakelessCleanupBlocked
        expr: max by (job, run_namespace) (wakeless_blocked_cleanup_age_seconds) > 900
        labels: { severity: warning }
        annotations:
          summary: A cleanup in {{ $labels.run_namespace }} is blocked. `wakeless list --status blocked` says which, and by what.
      - alert: WakelessCleanupAbandoned
        expr: sum by (job, kind) (increase(wakeless_abandoned_cleanups_total[1h])) > 0
        labels: { severity: info }
        annotations:
          summary: The removal of a {{ $labels.kind }} was given up, so something may be left for a person to remove.
      - alert: WakelessInfrastructureFaults
        expr: sum by (job) (increase(wakeless_verdicts_total{fault="System"}[15m])) > 10
        labels: { severity: warning }
        annotations:
          summary: Many attempts are failing through no fault of their own. Look for evictions and lost nodes.
      - alert: WakelessStepsCannotStart
        expr: sum by (job, reason) (wakeless_waiting_steps{reason=~"Unschedulable|Quota|ImagePull|ContainerConfig"}) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: For half an hour there have been steps waiting on {{ $labels.reason }}.
      - alert: WakelessRequestsQueue
        expr: histogram_quantile(0.9, sum by (job, le) (rate(wakeless_queue_delay_seconds_bucket{queue="api"}[5m]))) > 5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Requests wait for seconds before they are sent. Raise api.qps or api.concurrency.
      - alert: WakelessRequestsFail
        expr: sum by (job) (rate(wakeless_api_requests_total{code=~"0|401|429|5.."}[5m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The API server keeps failing or refusing the controller's requests.
