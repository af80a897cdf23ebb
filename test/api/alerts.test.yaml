# promtool's unit tests for the alert rules in docs/operating.md, with two replicas.
rule_files: [rules.yaml]
tests:
  - name: down only when the last replica loses Redis or is gone
    interval: 1m
    input_series:
      - { series: 'capsvc_redis_up{instance="a"}', values: 0x20 }
      - { series: 'capsvc_redis_up{instance="b"}', values: 1x10 stale }
    alert_rule_test:
      - { alertname: CapsvcDown, eval_time: 10m }
      - alertname: CapsvcDown
        eval_time: 14m
        exp_alerts:
          - exp_annotations:
              summary: No replica is up and reaches Redis. New work waits, and fails after 5 minutes.

  - name: stuck only when no replica grants
    interval: 1m
    input_series:
      - { series: 'capsvc_pool_waiting{instance="a",pool="busy"}', values: 9x20 }
      - { series: 'capsvc_grants_total{instance="a",pool="busy"}', values: 5x20 }
      - { series: 'capsvc_grants_total{instance="b",pool="busy"}', values: 0+1x20 }
      - { series: 'capsvc_pool_waiting{instance="a",pool="idle"}', values: 0x20 }
      - { series: 'capsvc_pool_waiting{instance="a",pool="stuck"}', values: 1x20 }
      - { series: 'capsvc_pool_waiting{instance="b",pool="stuck"}', values: 1x20 }
      - { series: 'capsvc_grants_total{instance="a",pool="stuck"}', values: 5x20 }
    alert_rule_test:
      - alertname: CapsvcQueueStuck
        eval_time: 20m
        exp_alerts:
          - exp_labels: { pool: stuck }
            exp_annotations:
              summary: Pool stuck has waiters and grants nothing. Look for a pause or a stuck holder.

  - name: over the cap, however many replicas report it
    interval: 1m
    input_series:
      - { series: 'capsvc_pool_cap{instance="a",pool="full"}', values: 4x20 }
      - { series: 'capsvc_pool_held{instance="a",pool="full"}', values: 4x20 }
      - { series: 'capsvc_pool_held{instance="b",pool="full"}', values: 4x20 }
      - { series: 'capsvc_pool_cap{instance="a",pool="over"}', values: 4x20 }
      - { series: 'capsvc_pool_held{instance="a",pool="over"}', values: 5x20 }
    alert_rule_test:
      - alertname: CapsvcOverCap
        eval_time: 11m
        exp_alerts:
          - exp_labels: { pool: over }
            exp_annotations:
              summary: Pool over stays above its cap, after an outage or a lowered cap. Evict a holder.

  - name: throttled only when refusals are far more than the probes draw
    interval: 1m
    input_series:
      - { series: 'capsvc_throttled_total{instance="a",pool="probing"}', values: 0+2x40 }
      - { series: 'capsvc_throttled_total{instance="a",pool="refused"}', values: 0+4x40 }
      - { series: 'capsvc_throttled_total{instance="b",pool="refused"}', values: 0+4x40 }
    alert_rule_test:
      - { alertname: CapsvcThrottled, eval_time: 10m }
      - alertname: CapsvcThrottled
        eval_time: 30m
        exp_alerts:
          - exp_labels: { pool: refused }
            exp_annotations:
              summary: The provider of pool refused keeps refusing. Set a rate or a lower cap, or look for clients outside capsvc.
