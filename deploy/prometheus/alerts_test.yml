# promtool test rules alerts_test.yml
# Each rule has a series that must fire it and one that must not.
rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="mhui-stream", instance="gone"}', values: 0+0x30}
      - {series: 'up{job="mhui-stream", instance="restarted"}', values: 1+0x26 0 0 0 0}
      - {series: 'mhui_stuck{instance="stuck"}', values: 1+0x30}
      - {series: 'mhui_stuck{instance="well"}', values: 0+0x30}
      - {series: 'mhui_waiting{instance="a", reason="broker"}', values: 1+0x30}
      - {series: 'mhui_waiting{instance="b", reason="broker"}', values: 0+0x25 1+0x4}
      - {series: 'mhui_lag_records{topic="sales", partition="0"}', values: 20000+500x30}
      - {series: 'mhui_lag_records{topic="sales", partition="1"}', values: 900000-20000x30}
      - {series: 'mhui_records_total{topic="bad", outcome="accepted"}', values: 0+950x30}
      - {series: 'mhui_records_total{topic="bad", outcome="dead_letter"}', values: 0+50x30}
      - {series: 'mhui_records_total{topic="good", outcome="accepted"}', values: 0+999x30}
      - {series: 'mhui_records_total{topic="good", outcome="dead_letter"}', values: 0+1x30}
      - {series: 'mhui_incomplete_results_total{instance="a"}', values: 0+0x20 1+0x9}
      - {series: 'mhui_incomplete_results_total{instance="b"}', values: 3+0x30}
    promql_expr_test:
      - expr: count by (alertname, instance, topic, partition) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="MhuiWorkerDown", instance="gone"}', value: 1}
          - {labels: '{alertname="MhuiWorkerStuck", instance="stuck"}', value: 1}
          - {labels: '{alertname="MhuiWorkerWaiting", instance="a"}', value: 1}
          - {labels: '{alertname="MhuiFallingBehind", topic="sales", partition="0"}', value: 1}
          - {labels: '{alertname="MhuiDeadLetters", topic="bad"}', value: 1}
          - {labels: '{alertname="MhuiIncompleteResults", instance="a"}', value: 1}
