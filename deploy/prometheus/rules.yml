groups:
  - name: spillway
    rules:
      - alert: HighRateLimitHits
        expr: sum by (job) (rate(rate_limit_hits_total[1m])) > 100
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'Limits are stopping over 100 requests a second.'
          runbook: docs/runbook.md#highratelimithits

      # Refused requests count, so the preset does not end the alert that holds it.
      - alert: PossibleDDoS
        expr: sum by (job) (rate(requests_total{rung!=""}[1m])) > 10000
        for: 2m
        labels: { severity: critical, spillway_preset: under-attack }
        annotations:
          summary: 'Over 10,000 requests a second are reaching the app.'
          runbook: docs/runbook.md#possibleddos

      # The level has hysteresis of its own, so a short wait is enough.
      - alert: SpillwayOverloaded
        expr: avg by (job) (spillway_level == bool 2) >= 0.5
        for: 10s
        labels: { severity: warning, spillway_preset: overloaded }
        annotations:
          summary: 'At least half of the instances are overloaded.'
          runbook: docs/runbook.md#spillwayoverloaded

      - alert: SpillwayRedisLost
        expr: min by (job, role) (spillway_redis_up) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: 'An instance cannot reach Redis for its {{ $labels.role }} connection.'
          runbook: docs/runbook.md#spillwayredislost

      - alert: SpillwayBacklogAgeing
        expr: max by (job) (spillway_queue_oldest_age_seconds) > 120
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: 'The oldest deferred request has waited over 2 minutes.'
          runbook: docs/runbook.md#spillwaybacklogageing

      # A mean, since a feature that keeps trying to return would restart a plain wait.
      - alert: SpillwayLongDegradation
        expr: avg_over_time((max by (job, feature) (spillway_feature_degraded))[15m:15s]) > 0.8
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'The feature {{ $labels.feature }} has been degraded for most of the last half hour.'
          runbook: docs/runbook.md#spillwaylongdegradation

      - alert: SpillwayPolicyFileInvalid
        expr: min by (job) (spillway_policy_file_valid) == 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: 'The policy file has a bad edit, and an instance that restarts will not boot.'
          runbook: docs/runbook.md#spillwaypolicyfileinvalid

      # The only rule that names the job.
      - alert: SpillwayScrapeFailing
        expr: up{job="shop"} == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} gives no metrics, so the other alerts cannot see it.'
          runbook: docs/runbook.md#spillwayscrapefailing
