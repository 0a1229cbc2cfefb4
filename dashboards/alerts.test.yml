# For `promtool test rules`.
rule_files: [alerts.yml]

tests:
  - name: one replica is enough
    interval: 1m
    input_series:
      - { series: 'up{job="furrow-coordinator", instance="a"}', values: 0x20 }
      - { series: 'up{job="furrow-coordinator", instance="b"}', values: 1x9 0x10 }
    alert_rule_test:
      - { alertname: FurrowDown, eval_time: 11m }
      - alertname: FurrowDown
        eval_time: 13m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: No coordinator answers. }

  - name: a restart of the database is no alarm, but an outage is
    interval: 1m
    input_series:
      - { series: furrow_database_errors_total, values: 0x2 30x16 60+30x10 }
    alert_rule_test:
      - { alertname: FurrowDatabaseFailing, eval_time: 9m }
      - alertname: FurrowDatabaseFailing
        eval_time: 27m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: Queries keep failing. The coordinators' logs give the cause. }

  - name: a farm needs agents only while it has work
    interval: 1m
    input_series:
      - { series: furrow_queue_depth, values: 0x9 7x20 }
      - { series: 'furrow_agents{state="lost"}', values: 2x30 }
      - { series: 'furrow_agents{state="idle"}', values: 0x30 }
      - { series: 'furrow_agents{state="busy"}', values: 0x19 1x10 }
    alert_rule_test:
      - { alertname: FurrowNoAgents, eval_time: 9m }
      - alertname: FurrowNoAgents
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "Classes are queued, and no agent takes work." }
      - { alertname: FurrowNoAgents, eval_time: 21m }

  - name: replicas do not add their waits up
    interval: 1m
    input_series:
      - { series: 'furrow_queue_oldest_wait_seconds{instance="a"}', values: 0+60x30 }
      - { series: 'furrow_queue_oldest_wait_seconds{instance="b"}', values: 0+60x30 }
    alert_rule_test:
      - { alertname: FurrowQueueSlow, eval_time: 19m }
      - alertname: FurrowQueueSlow
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: Work has waited for 25m 0s. }

  - name: red tests are not the farm's trouble
    interval: 1m
    input_series:
      - { series: 'furrow_jobs_total{state="failed"}', values: 0+1x40 }
      - { series: 'furrow_jobs_total{state="error"}', values: 0x9 1x30 }
    alert_rule_test:
      - { alertname: FurrowJobsBroken, eval_time: 9m }
      - alertname: FurrowJobsBroken
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: A job ended without a verdict for each class. }
      - { alertname: FurrowJobsBroken, eval_time: 30m }

  - name: one lost agent is no alarm, however much it held
    interval: 1m
    input_series:
      - { series: furrow_lease_expiries_total, values: 0x2 64x36 65+1x30 }
    alert_rule_test:
      - { alertname: FurrowLeasesExpiring, eval_time: 10m }
      - { alertname: FurrowLeasesExpiring, eval_time: 25m }
      - alertname: FurrowLeasesExpiring
        eval_time: 65m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: Agents keep going silent in the middle of their work. }

  - name: the database turns slow
    interval: 1m
    input_series:
      - { series: 'furrow_database_duration_seconds_bucket{le="0.5"}', values: 0+100x19 1980+80x20 }
      - { series: 'furrow_database_duration_seconds_bucket{le="1"}', values: 0+100x40 }
      - { series: 'furrow_database_duration_seconds_bucket{le="+Inf"}', values: 0+100x40 }
    alert_rule_test:
      - { alertname: FurrowDatabaseSlow, eval_time: 19m }
      - alertname: FurrowDatabaseSlow
        eval_time: 38m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: One database operation in twenty takes more than half a second. }

  - name: only server errors count
    interval: 1m
    input_series:
      - { series: 'furrow_http_request_duration_seconds_count{status="200"}', values: 0+50x40 }
      - { series: 'furrow_http_request_duration_seconds_count{status="401"}', values: 0+40x40 }
      - { series: 'furrow_http_request_duration_seconds_count{status="503"}', values: 0x19 10+10x20 }
    alert_rule_test:
      - { alertname: FurrowRequestsFailing, eval_time: 19m }
      - alertname: FurrowRequestsFailing
        eval_time: 38m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: 10% of requests end in a server error. }

  - name: only the agent that stays away is named
    interval: 1m
    input_series:
      - { series: 'furrow_agent_connected{instance="a"}', values: 1 0 0 1x7 }
      - { series: 'furrow_agent_connected{instance="b"}', values: 1 0x9 }
    alert_rule_test:
      - { alertname: FurrowAgentCutOff, eval_time: 2m }
      - alertname: FurrowAgentCutOff
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: warning, instance: b }
            exp_annotations: { summary: The agent at b cannot reach the farm. }
