# promtool test rules deploy/prometheus/rules.test.yml
rule_files: [rules.yml]
tests:
  - name: A release at 0.2% fires, but not one at 0.08%, one with 4 desyncs, or one with 30 battles.
    interval: 1m
    input_series:
      - { series: 'arbiter_battles_total{build="bad", mode="duel", sync="desynced", game="g"}', values: 0+1x70 }
      - { series: 'arbiter_battles_total{build="bad", mode="duel", sync="in_sync", game="g"}', values: 0+499x70 }
      - { series: 'arbiter_battles_total{build="bad", mode="duel", sync="unverified", game="g"}', values: 0+5000x70 }
      - { series: 'arbiter_battles_total{build="good", mode="duel", sync="desynced", game="g"}', values: 0+1x70 }
      - { series: 'arbiter_battles_total{build="good", mode="duel", sync="in_sync", game="g"}', values: 0+1249x70 }
      - { series: 'arbiter_battles_total{build="unlucky", mode="duel", sync="desynced", game="g"}', values: 0x30 4x40 }
      - { series: 'arbiter_battles_total{build="unlucky", mode="duel", sync="in_sync", game="g"}', values: 0+2x70 }
      - { series: 'arbiter_battles_total{build="tiny", mode="duel", sync="desynced", game="g"}', values: 0x30 30x40 }
      - { series: 'arbiter_battles_total{build="tiny", mode="duel", sync="in_sync", game="g"}', values: 0x70 }
    alert_rule_test:
      - eval_time: 65m
        alertname: ArbiterDesyncRate
        exp_alerts:
          - exp_labels: { game: g, build: bad, severity: critical }
            exp_annotations:
              summary: "g bad: 0.2% of the last hour's battles desynced"
              runbook: docs/runbook.md#arbiterdesyncrate

  - name: A new release fires within three minutes of its first battles, summed over replicas, one of which restarts.
    interval: 1m
    input_series:
      - { series: 'arbiter_battles_total{build="new", mode="duel", sync="desynced", game="g", instance="a"}', values: _x9 0 3 0 3 }
      - { series: 'arbiter_battles_total{build="new", mode="duel", sync="in_sync", game="g", instance="a"}', values: _x9 0 22 0 22 }
      - { series: 'arbiter_battles_total{build="new", mode="team", sync="desynced", game="g", instance="b"}', values: _x9 0 3 3 3 }
      - { series: 'arbiter_battles_total{build="new", mode="team", sync="in_sync", game="g", instance="b"}', values: _x9 0 22 22 22 }
    alert_rule_test:
      - { eval_time: 9m, alertname: ArbiterDesyncRate, exp_alerts: [] }
      - eval_time: 12m
        alertname: ArbiterDesyncRate
        exp_alerts:
          - exp_labels: { game: g, build: new, severity: critical }
            exp_annotations:
              summary: "g new: 12% of the last hour's battles desynced"
              runbook: docs/runbook.md#arbiterdesyncrate

  - name: A small mode fires although its build is within the target.
    interval: 1m
    input_series:
      - { series: 'arbiter_battles_total{build="1", mode="raid", sync="desynced", game="g"}', values: 0+1x30 }
      - { series: 'arbiter_battles_total{build="1", mode="raid", sync="in_sync", game="g"}', values: 0+9x30 }
      - { series: 'arbiter_battles_total{build="1", mode="duel", sync="desynced", game="g"}', values: 0+1x30 }
      - { series: 'arbiter_battles_total{build="1", mode="duel", sync="in_sync", game="g"}', values: 0+9999x30 }
    alert_rule_test:
      - { eval_time: 3m, alertname: ArbiterModeDesyncRate, exp_alerts: [] }
      - eval_time: 30m
        alertname: ArbiterModeDesyncRate
        exp_alerts:
          - exp_labels: { game: g, build: "1", mode: raid, severity: warning }
            exp_annotations:
              summary: "g 1, raid: 10% of six hours' battles desynced"
              runbook: docs/runbook.md#arbitermodedesyncrate

  - name: Two replicas see the same cohort.
    interval: 1m
    input_series:
      - { series: 'arbiter_cohorts_tripped{instance="a", kind="platform"}', values: 0x4 1x5 }
      - { series: 'arbiter_cohorts_tripped{instance="b", kind="platform"}', values: 0x4 1x5 }
    alert_rule_test:
      - { eval_time: 4m, alertname: ArbiterCohortGuard, exp_alerts: [] }
      - eval_time: 7m
        alertname: ArbiterCohortGuard
        exp_alerts:
          - exp_labels: { kind: platform, severity: critical }
            exp_annotations:
              summary: "The cohort guard is acting on 1 of the platform cohorts"
              runbook: docs/runbook.md#arbitercohortguard

  - name: A hold that clears by itself is silent, and replicas do not multiply the backlog.
    interval: 1m
    input_series:
      - { series: 'arbiter_held_battles{instance="a"}', values: 2x9 0x9 7x20 }
      - { series: 'arbiter_held_battles{instance="b"}', values: 2x9 0x9 7x20 }
    alert_rule_test:
      - { eval_time: 9m, alertname: ArbiterHeldBattles, exp_alerts: [] }
      - { eval_time: 19m, alertname: ArbiterHeldBattles, exp_alerts: [] }
      - eval_time: 36m
        alertname: ArbiterHeldBattles
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: "Held battles that wait for an operator: 7"
              runbook: docs/runbook.md#arbiterheldbattles

  - name: A rise from 1% to 10% fires. A steady 5%, and a handful of cheats, do not.
    interval: 1m
    input_series:
      - { series: 'arbiter_rulings_total{game="surge", ruling="cheated"}', values: 0+1x119 129+10x40 }
      - { series: 'arbiter_rulings_total{game="surge", ruling="clean"}', values: 0+99x119 11871+90x40 }
      - { series: 'arbiter_rulings_total{game="steady", ruling="cheated"}', values: 0+5x160 }
      - { series: 'arbiter_rulings_total{game="steady", ruling="clean"}', values: 0+95x160 }
      - { series: 'arbiter_rulings_total{game="few", ruling="cheated"}', values: 0x139 10x20 }
      - { series: 'arbiter_rulings_total{game="few", ruling="clean"}', values: 0+1x160 }
    alert_rule_test:
      - { eval_time: 110m, alertname: ArbiterCheatingSurge, exp_alerts: [] }
      - eval_time: 155m
        alertname: ArbiterCheatingSurge
        exp_alerts:
          - exp_labels: { game: surge, severity: warning }
            exp_annotations:
              summary: "surge: 10% of seats are suspect or cheated"
              runbook: docs/runbook.md#arbitercheatingsurge

  - name: A game with no history fires too.
    interval: 1m
    input_series:
      - { series: 'arbiter_rulings_total{game="g", ruling="cheated"}', values: 0+10x20 }
      - { series: 'arbiter_rulings_total{game="g", ruling="clean"}', values: 0+90x20 }
    alert_rule_test:
      - eval_time: 15m
        alertname: ArbiterCheatingSurge
        exp_alerts:
          - exp_labels: { game: g, severity: warning }
            exp_annotations:
              summary: "g: 10% of seats are suspect or cheated"
              runbook: docs/runbook.md#arbitercheatingsurge

  - name: One fault fires, for a quarter of an hour.
    interval: 1m
    input_series:
      - { series: 'arbiter_holds_total{game="g", build="1", reason="sim_fault"}', values: 0x4 1x30 }
      - { series: 'arbiter_holds_total{game="g", build="2", reason="shadow_disputed"}', values: 0+1x35 }
    alert_rule_test:
      - { eval_time: 4m, alertname: ArbiterSimFaults, exp_alerts: [] }
      - eval_time: 6m
        alertname: ArbiterSimFaults
        exp_alerts:
          - exp_labels: { game: g, build: "1", severity: warning }
            exp_annotations:
              summary: "g 1 crashed or passed a limit in the shadow"
              runbook: docs/runbook.md#arbitersimfaults
      - { eval_time: 25m, alertname: ArbiterSimFaults, exp_alerts: [] }

  - name: Other holds do not count.
    interval: 1m
    input_series:
      - { series: 'arbiter_holds_total{reason="unknown_build"}', values: 0x4 1x5 }
      - { series: 'arbiter_holds_total{reason="sim_fault"}', values: 0+1x10 }
    alert_rule_test:
      - { eval_time: 4m, alertname: ArbiterUnknownBuild, exp_alerts: [] }
      - eval_time: 6m
        alertname: ArbiterUnknownBuild
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: "Battles name a build that the arbiter cannot run"
              runbook: docs/runbook.md#arbiterunknownbuild

  - name: One replica of two is enough. Then both fail, and then both vanish.
    interval: 1m
    input_series:
      - { series: 'up{job="arbiter", instance="a"}', values: 0x20 }
      - { series: 'up{job="arbiter", instance="b"}', values: 1x9 0x10 }
    alert_rule_test:
      - { eval_time: 9m, alertname: ArbiterDown, exp_alerts: [] }
      - eval_time: 13m
        alertname: ArbiterDown
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: "No arbiter answers"
              runbook: docs/runbook.md#arbiterdown
      - eval_time: 40m
        alertname: ArbiterDown
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: "No arbiter answers"
              runbook: docs/runbook.md#arbiterdown

  - name: A restart is silent.
    interval: 1m
    input_series:
      - { series: 'up{job="arbiter", instance="a"}', values: 0x10 }
      - { series: 'up{job="arbiter", instance="b"}', values: 1x5 0 0 0 0 0 }
    alert_rule_test:
      - { eval_time: 4m, alertname: ArbiterReplicaDown, exp_alerts: [] }
      - eval_time: 9m
        alertname: ArbiterReplicaDown
        exp_alerts:
          - exp_labels: { job: arbiter, instance: a, severity: warning }
            exp_annotations:
              summary: "a does not answer"
              runbook: docs/runbook.md#arbiterreplicadown

  - name: A blip is silent.
    interval: 1m
    input_series:
      - { series: 'arbiter_store_up{instance="a"}', values: 1 1 0 0 0 }
      - { series: 'arbiter_store_up{instance="b"}', values: 1 1 1 1 0 }
    alert_rule_test:
      - { eval_time: 1m, alertname: ArbiterStoreFailing, exp_alerts: [] }
      - eval_time: 4m
        alertname: ArbiterStoreFailing
        exp_alerts:
          - exp_labels: { instance: a, severity: critical }
            exp_annotations:
              summary: "a cannot store verdicts"
              runbook: docs/runbook.md#arbiterstorefailing

  - name: One burst is silent.
    interval: 1m
    input_series:
      - { series: 'arbiter_store_errors_total{instance="a"}', values: 0+1x15 }
      - { series: 'arbiter_store_errors_total{instance="b"}', values: 0 50x14 }
    alert_rule_test:
      - { eval_time: 4m, alertname: ArbiterStoreErrors, exp_alerts: [] }
      - eval_time: 12m
        alertname: ArbiterStoreErrors
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations:
              summary: "Database operations keep failing on a"
              runbook: docs/runbook.md#arbiterstoreerrors

  - name: A tenth of the samples are slow on one replica, and a thousandth on the other.
    interval: 1m
    input_series:
      - { series: 'arbiter_shadow_lag_seconds_bucket{instance="a", le="0.5"}', values: 0+900x15 }
      - { series: 'arbiter_shadow_lag_seconds_bucket{instance="a", le="1"}', values: 0+1000x15 }
      - { series: 'arbiter_shadow_lag_seconds_bucket{instance="a", le="+Inf"}', values: 0+1000x15 }
      - { series: 'arbiter_shadow_lag_seconds_bucket{instance="b", le="0.5"}', values: 0+999x15 }
      - { series: 'arbiter_shadow_lag_seconds_bucket{instance="b", le="1"}', values: 0+1000x15 }
      - { series: 'arbiter_shadow_lag_seconds_bucket{instance="b", le="+Inf"}', values: 0+1000x15 }
    alert_rule_test:
      - { eval_time: 3m, alertname: ArbiterShadowLag, exp_alerts: [] }
      - eval_time: 10m
        alertname: ArbiterShadowLag
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations:
              summary: "Shadows on a wait 950ms for a worker"
              runbook: docs/runbook.md#arbitershadowlag

  - name: A quarter of the verdicts are slow on one replica, and a hundredth on the other.
    interval: 1m
    input_series:
      - { series: 'arbiter_settlement_seconds_bucket{instance="a", le="2.5"}', values: 0+75x15 }
      - { series: 'arbiter_settlement_seconds_bucket{instance="a", le="5"}', values: 0+100x15 }
      - { series: 'arbiter_settlement_seconds_bucket{instance="a", le="+Inf"}', values: 0+100x15 }
      - { series: 'arbiter_settlement_seconds_bucket{instance="b", le="2.5"}', values: 0+99x15 }
      - { series: 'arbiter_settlement_seconds_bucket{instance="b", le="5"}', values: 0+100x15 }
      - { series: 'arbiter_settlement_seconds_bucket{instance="b", le="+Inf"}', values: 0+100x15 }
    alert_rule_test:
      - { eval_time: 5m, alertname: ArbiterSlowSettlement, exp_alerts: [] }
      - eval_time: 15m
        alertname: ArbiterSlowSettlement
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations:
              summary: "Verdicts on a take 4.5s"
              runbook: docs/runbook.md#arbiterslowsettlement

  - name: Each replica is held to its own limit.
    interval: 1m
    input_series:
      - { series: 'arbiter_live_battles{instance="a"}', values: 90x10 }
      - { series: 'arbiter_live_battles{instance="b"}', values: 90x10 }
      - { series: 'arbiter_live_battles_limit{instance="a"}', values: 100x10 }
      - { series: 'arbiter_live_battles_limit{instance="b"}', values: 120x10 }
    alert_rule_test:
      - { eval_time: 3m, alertname: ArbiterNearBattleLimit, exp_alerts: [] }
      - eval_time: 6m
        alertname: ArbiterNearBattleLimit
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations:
              summary: "a holds 90% of max_battles"
              runbook: docs/runbook.md#arbiternearbattlelimit

  - name: So is its memory.
    interval: 1m
    input_series:
      - { series: 'arbiter_memory_bytes{instance="a"}', values: 90x10 }
      - { series: 'arbiter_memory_bytes{instance="b"}', values: 90x10 }
      - { series: 'arbiter_memory_limit_bytes{instance="a"}', values: 100x10 }
      - { series: 'arbiter_memory_limit_bytes{instance="b"}', values: 110x10 }
    alert_rule_test:
      - { eval_time: 3m, alertname: ArbiterNearMemoryLimit, exp_alerts: [] }
      - eval_time: 6m
        alertname: ArbiterNearMemoryLimit
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations:
              summary: "a uses 90% of max_memory"
              runbook: docs/runbook.md#arbiternearmemorylimit

  - name: Bulk work may fill its pool.
    interval: 1m
    input_series:
      - { series: 'arbiter_worker_busy_seconds_total{instance="a", pool="live"}', values: 0+108x20 }
      - { series: 'arbiter_worker_busy_seconds_total{instance="b", pool="live"}', values: 0+60x20 }
      - { series: 'arbiter_worker_busy_seconds_total{instance="b", pool="bulk"}', values: 0+120x20 }
      - { series: 'arbiter_workers{instance="a"}', values: 2x20 }
      - { series: 'arbiter_workers{instance="b"}', values: 2x20 }
    alert_rule_test:
      - { eval_time: 5m, alertname: ArbiterWorkersBusy, exp_alerts: [] }
      - eval_time: 18m
        alertname: ArbiterWorkersBusy
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations:
              summary: "The workers of a are busy 90% of the time"
              runbook: docs/runbook.md#arbiterworkersbusy

  - name: 5% of players with a bad ping are silent, and 20% fire.
    interval: 1m
    input_series:
      - { series: 'arbiter_player_ping_seconds_bucket{le="0.2"}', values: 0+95x30 2930+80x30 }
      - { series: 'arbiter_player_ping_seconds_count', values: 0+100x61 }
    alert_rule_test:
      - { eval_time: 30m, alertname: ArbiterPlayerLatency, exp_alerts: [] }
      - eval_time: 60m
        alertname: ArbiterPlayerLatency
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: "20% of players have a ping above 200 ms"
              runbook: docs/runbook.md#arbiterplayerlatency

  - name: A few players are no sample.
    interval: 1m
    input_series:
      - { series: 'arbiter_player_ping_seconds_bucket{le="0.2"}', values: 0x30 }
      - { series: 'arbiter_player_ping_seconds_count', values: 0+2x30 }
    alert_rule_test:
      - { eval_time: 30m, alertname: ArbiterPlayerLatency, exp_alerts: [] }
