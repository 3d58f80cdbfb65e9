# Each alert has an entry in docs/runbook.md, and tests in rules.test.yml.
groups:
  - name: arbiter-sync
    rules:
      # The floors keep a few unlucky battles from passing for a rate.
      - alert: ArbiterDesyncRate
        expr: |
          (sum by (game, build) (increase(arbiter_battles_total{sync="desynced"}[1h])) >= 5)
            / (sum by (game, build) (increase(arbiter_battles_total{sync!="unverified"}[1h])) >= 50)
            > 0.001
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.game }} {{ $labels.build }}: {{ $value | humanizePercentage }} of the last hour's battles desynced"
          runbook: docs/runbook.md#arbiterdesyncrate

      # For a mode that the rest drown out, or a game with few battles.
      - alert: ArbiterModeDesyncRate
        expr: |
          (sum by (game, build, mode) (increase(arbiter_battles_total{sync="desynced"}[6h])) >= 5)
            / (sum by (game, build, mode) (increase(arbiter_battles_total{sync!="unverified"}[6h])) >= 50)
            > 0.001
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.game }} {{ $labels.build }}, {{ $labels.mode }}: {{ $value | humanizePercentage }} of six hours' battles desynced"
          runbook: docs/runbook.md#arbitermodedesyncrate

      # Replicas share the cohorts and the held battles, so these take the maximum and not the sum.
      - alert: ArbiterCohortGuard
        expr: max by (kind) (arbiter_cohorts_tripped) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The cohort guard is acting on {{ $value }} of the {{ $labels.kind }} cohorts"
          runbook: docs/runbook.md#arbitercohortguard

      - alert: ArbiterHeldBattles
        expr: max(arbiter_held_battles) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Held battles that wait for an operator: {{ $value }}"
          runbook: docs/runbook.md#arbiterheldbattles

      # With no day before it to compare with, 1% is enough.
      - alert: ArbiterCheatingSurge
        expr: |
          (sum by (game) (increase(arbiter_rulings_total{ruling=~"suspect|cheated"}[30m])) >= 20)
            / sum by (game) (increase(arbiter_rulings_total[30m]))
            > 0.01
          unless
          sum by (game) (rate(arbiter_rulings_total{ruling=~"suspect|cheated"}[30m]))
            / sum by (game) (rate(arbiter_rulings_total[30m]))
            <= 3 * sum by (game) (rate(arbiter_rulings_total{ruling=~"suspect|cheated"}[1d] offset 30m))
            / sum by (game) (rate(arbiter_rulings_total[1d] offset 30m))
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.game }}: {{ $value | humanizePercentage }} of seats are suspect or cheated"
          runbook: docs/runbook.md#arbitercheatingsurge

      - alert: ArbiterSimFaults
        expr: sum by (game, build) (increase(arbiter_holds_total{reason="sim_fault"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.game }} {{ $labels.build }} crashed or passed a limit in the shadow"
          runbook: docs/runbook.md#arbitersimfaults

      - alert: ArbiterUnknownBuild
        expr: sum(increase(arbiter_holds_total{reason="unknown_build"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "Battles name a build that the arbiter cannot run"
          runbook: docs/runbook.md#arbiterunknownbuild

  - name: arbiter-server
    rules:
      # This also covers a fleet that has vanished from service discovery.
      - alert: ArbiterDown
        expr: absent(up{job="arbiter"} == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No arbiter answers"
          runbook: docs/runbook.md#arbiterdown

      - alert: ArbiterReplicaDown
        expr: up{job="arbiter"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          runbook: docs/runbook.md#arbiterreplicadown

      - alert: ArbiterStoreFailing
        expr: arbiter_store_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot store verdicts"
          runbook: docs/runbook.md#arbiterstorefailing

      - alert: ArbiterStoreErrors
        expr: increase(arbiter_store_errors_total[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Database operations keep failing on {{ $labels.instance }}"
          runbook: docs/runbook.md#arbiterstoreerrors

      - alert: ArbiterShadowLag
        expr: histogram_quantile(0.99, rate(arbiter_shadow_lag_seconds_bucket[5m])) > 0.5
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Shadows on {{ $labels.instance }} wait {{ $value | humanizeDuration }} for a worker"
          runbook: docs/runbook.md#arbitershadowlag

      - alert: ArbiterSlowSettlement
        expr: histogram_quantile(0.95, rate(arbiter_settlement_seconds_bucket[5m])) > 2.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Verdicts on {{ $labels.instance }} take {{ $value | humanizeDuration }}"
          runbook: docs/runbook.md#arbiterslowsettlement

      - alert: ArbiterNearBattleLimit
        expr: arbiter_live_battles / arbiter_live_battles_limit > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} holds {{ $value | humanizePercentage }} of max_battles"
          runbook: docs/runbook.md#arbiternearbattlelimit

      - alert: ArbiterNearMemoryLimit
        expr: arbiter_memory_bytes / arbiter_memory_limit_bytes > 0.85
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of max_memory"
          runbook: docs/runbook.md#arbiternearmemorylimit

      - alert: ArbiterWorkersBusy
        expr: rate(arbiter_worker_busy_seconds_total{pool="live"}[5m]) / ignoring (pool) arbiter_workers > 0.8
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The workers of {{ $labels.instance }} are busy {{ $value | humanizePercentage }} of the time"
          runbook: docs/runbook.md#arbiterworkersbusy

  - name: arbiter-players
    rules:
      # A share of seats and not a mean, so that a few liars cannot raise it.
      - alert: ArbiterPlayerLatency
        expr: |
          1 - sum(increase(arbiter_player_ping_seconds_bucket{le="0.2"}[15m]))
            / (sum(increase(arbiter_player_ping_seconds_count[15m])) >= 100)
            > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of players have a ping above 200 ms"
          runbook: docs/runbook.md#arbiterplayerlatency
