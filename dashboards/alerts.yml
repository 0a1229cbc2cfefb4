# Every coordinator reports the same gauges for the whole farm, so those take `max`. Each counts
# only what it did itself, so counters take `sum`.
groups:
  - name: furrow
    rules:
      - alert: FurrowDown
        expr: absent(up{job="furrow-coordinator"} == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No coordinator answers.

      - alert: FurrowDatabaseFailing
        expr: sum(rate(furrow_database_errors_total[2m])) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Queries keep failing. The coordinators' logs give the cause.

      - alert: FurrowNoAgents
        expr: max(furrow_queue_depth) > 0 unless max(furrow_agents{state=~"idle|busy"}) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Classes are queued, and no agent takes work.

      - alert: FurrowQueueSlow
        expr: max(furrow_queue_oldest_wait_seconds) > 900
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Work has waited for {{ $value | humanizeDuration }}.

      - alert: FurrowJobsBroken
        expr: sum(increase(furrow_jobs_total{state="error"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: A job ended without a verdict for each class.

      - alert: FurrowLeasesExpiring
        expr: sum(increase(furrow_lease_expiries_total[10m])) > 0
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: Agents keep going silent in the middle of their work.

      - alert: FurrowDatabaseSlow
        expr: histogram_quantile(0.95, sum by (le) (rate(furrow_database_duration_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: One database operation in twenty takes more than half a second.

      - alert: FurrowRequestsFailing
        expr: |
          sum(rate(furrow_http_request_duration_seconds_count{status=~"5.."}[5m]))
            / sum(rate(furrow_http_request_duration_seconds_count[5m])) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests end in a server error."

      - alert: FurrowAgentCutOff
        expr: furrow_agent_connected == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The agent at {{ $labels.instance }} cannot reach the farm.
