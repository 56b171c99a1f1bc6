# promtool test rules rules.test.yml
rule_files: [rules.yml]
evaluation_interval: 5s

tests:
  - name: 120 hits a second over two instances fire after 5 minutes; 100 do not
    interval: 15s
    input_series:
      - series: rate_limit_hits_total{job="shop", instance="a", limit_type="ip"}
        values: 0+900x40
      - series: rate_limit_hits_total{job="shop", instance="b", limit_type="ip"}
        values: 0+900x40
      - series: rate_limit_hits_total{job="calm", instance="a", limit_type="ip"}
        values: 0+750x40
      - series: rate_limit_hits_total{job="calm", instance="b", limit_type="ip"}
        values: 0+750x40
    alert_rule_test:
      - { alertname: HighRateLimitHits, eval_time: 5m, exp_alerts: [] }
      - alertname: HighRateLimitHits
        eval_time: 6m30s
        exp_alerts:
          - exp_labels: { job: shop, severity: warning }
            exp_annotations:
              summary: Limits are stopping over 100 requests a second.
              runbook: docs/runbook.md#highratelimithits
      - { alertname: HighRateLimitHits, eval_time: 12m, exp_alerts: [] }

  - name: 12,000 requests a second fire after 2 minutes; 10,000 do not, nor does another program's metric
    interval: 15s
    input_series:
      - series: requests_total{job="shop", instance="a", rung="live"}
        values: 0+30000x20
      - series: requests_total{job="shop", instance="b", rung="refused"}
        values: 0+150000x20
      - series: requests_total{job="calm", instance="a", rung="live"}
        values: 0+150000x20
      - series: requests_total{job="other", instance="a"}
        values: 0+900000x20
    alert_rule_test:
      - { alertname: PossibleDDoS, eval_time: 2m, exp_alerts: [] }
      - alertname: PossibleDDoS
        eval_time: 3m30s
        exp_alerts:
          - exp_labels: { job: shop, severity: critical, spillway_preset: under-attack }
            exp_annotations:
              summary: Over 10,000 requests a second are reaching the app.
              runbook: docs/runbook.md#possibleddos
      - { alertname: PossibleDDoS, eval_time: 7m, exp_alerts: [] }

  - name: one overloaded instance of two fires; strain does not
    interval: 15s
    input_series:
      - series: spillway_level{job="shop", instance="a"}
        values: 0 2x4 1x4
      - series: spillway_level{job="shop", instance="b"}
        values: 0x10
      - series: spillway_level{job="calm", instance="a"}
        values: 1x10
      - series: spillway_level{job="calm", instance="b"}
        values: 1x10
    alert_rule_test:
      - { alertname: SpillwayOverloaded, eval_time: 20s, exp_alerts: [] }
      - alertname: SpillwayOverloaded
        eval_time: 45s
        exp_alerts:
          - exp_labels: { job: shop, severity: warning, spillway_preset: overloaded }
            exp_annotations:
              summary: At least half of the instances are overloaded.
              runbook: docs/runbook.md#spillwayoverloaded
      - { alertname: SpillwayOverloaded, eval_time: 2m, exp_alerts: [] }

  - name: a lost Redis fires after a minute; a blip does not
    interval: 15s
    input_series:
      - series: spillway_redis_up{job="shop", instance="a", role="queue"}
        values: 0x8 1x8
      - series: spillway_redis_up{job="shop", instance="b", role="queue"}
        values: 1x16
      - series: spillway_redis_up{job="shop", instance="a", role="limiter"}
        values: 1x3 0 0 1x10
    alert_rule_test:
      - { alertname: SpillwayRedisLost, eval_time: 45s, exp_alerts: [] }
      - alertname: SpillwayRedisLost
        eval_time: 1m15s
        exp_alerts:
          - exp_labels: { job: shop, role: queue, severity: critical }
            exp_annotations:
              summary: An instance cannot reach Redis for its queue connection.
              runbook: docs/runbook.md#spillwayredislost
      - { alertname: SpillwayRedisLost, eval_time: 3m, exp_alerts: [] }

  - name: an ageing backlog fires; two reports of a young one do not add up
    interval: 15s
    input_series:
      - series: spillway_queue_oldest_age_seconds{job="shop", instance="a"}
        values: 0+15x24 0x8
      - series: spillway_queue_oldest_age_seconds{job="shop", instance="b"}
        values: 0+15x24 0x8
      - series: spillway_queue_oldest_age_seconds{job="calm", instance="a"}
        values: 100x32
      - series: spillway_queue_oldest_age_seconds{job="calm", instance="b"}
        values: 100x32
    alert_rule_test:
      - { alertname: SpillwayBacklogAgeing, eval_time: 4m, exp_alerts: [] }
      - alertname: SpillwayBacklogAgeing
        eval_time: 5m
        exp_alerts:
          - exp_labels: { job: shop, severity: warning }
            exp_annotations:
              summary: The oldest deferred request has waited over 2 minutes.
              runbook: docs/runbook.md#spillwaybacklogageing
      - { alertname: SpillwayBacklogAgeing, eval_time: 7m, exp_alerts: [] }

  - name: a long degradation fires in spite of a short return; five minutes of it do not
    interval: 15s
    input_series:
      - series: spillway_feature_degraded{job="shop", instance="a", feature="search"}
        values: 0x60 1x80 0 0 1x60 0x40
      - series: spillway_feature_degraded{job="shop", instance="a", feature="related"}
        values: 0x60 1x20 0x160
    alert_rule_test:
      - { alertname: SpillwayLongDegradation, eval_time: 40m, exp_alerts: [] }
      - alertname: SpillwayLongDegradation
        eval_time: 45m
        exp_alerts:
          - exp_labels: { job: shop, feature: search, severity: warning }
            exp_annotations:
              summary: The feature search has been degraded for most of the last half hour.
              runbook: docs/runbook.md#spillwaylongdegradation
      - { alertname: SpillwayLongDegradation, eval_time: 58m, exp_alerts: [] }

  - name: a bad edit on one instance fires after a minute
    interval: 15s
    input_series:
      - series: spillway_policy_file_valid{job="shop", instance="a"}
        values: 0x8 1x8
      - series: spillway_policy_file_valid{job="shop", instance="b"}
        values: 1x16
    alert_rule_test:
      - { alertname: SpillwayPolicyFileInvalid, eval_time: 45s, exp_alerts: [] }
      - alertname: SpillwayPolicyFileInvalid
        eval_time: 1m15s
        exp_alerts:
          - exp_labels: { job: shop, severity: warning }
            exp_annotations:
              summary: The policy file has a bad edit, and an instance that restarts will not boot.
              runbook: docs/runbook.md#spillwaypolicyfileinvalid
      - { alertname: SpillwayPolicyFileInvalid, eval_time: 3m, exp_alerts: [] }

  - name: a silent instance fires after 2 minutes; a restart does not
    interval: 15s
    input_series:
      - series: up{job="shop", instance="a"}
        values: 0x12 1x8
      - series: up{job="shop", instance="b"}
        values: 1x6 0x3 1x10
    alert_rule_test:
      - { alertname: SpillwayScrapeFailing, eval_time: 1m45s, exp_alerts: [] }
      - alertname: SpillwayScrapeFailing
        eval_time: 2m30s
        exp_alerts:
          - exp_labels: { job: shop, instance: a, severity: warning }
            exp_annotations:
              summary: a gives no metrics, so the other alerts cannot see it.
              runbook: docs/runbook.md#spillwayscrapefailing
      - { alertname: SpillwayScrapeFailing, eval_time: 4m, exp_alerts: [] }
