# promtool test rules alerts_test.yml
# Each rule has a series that must fire it and one that must not.
rule_files: [alerts.yml]

tests:
  - name: a scrape job of our own, as in Compose
    interval: 1m
    input_series:
      - {series: 'up{job="mhui-stream", instance="never-started"}', values: 0+0x30}
      - {series: 'up{job="mhui-stream", instance="restarted"}', values: 1+0x26 0 0 0 0}
      - {series: 'mhui_stuck{instance="stuck"}', values: 1+0x30}
      - {series: 'mhui_stuck{instance="well"}', values: 0+0x30}
      - {series: 'mhui_waiting{instance="a", reason="readers_blocked"}', values: 1+0x30}
      - {series: 'mhui_waiting{instance="b", reason="upstream_transaction"}', values: 0+0x25 1+0x4}
      - {series: 'mhui_lag_records{topic="sales", partition="0"}', values: 20000+500x30}
      - {series: 'mhui_lag_records{topic="sales", partition="1"}', values: 900000-20000x30}
      - {series: 'mhui_incomplete_results_total{instance="a"}', values: 0+0x20 1+0x9}
      - {series: 'mhui_incomplete_results_total{instance="b"}', values: 3+0x30}
      - {series: 'mhui_resent_results_total{instance="a"}', values: 0+0x20 1+0x9}
      - {series: 'mhui_resent_results_total{instance="b"}', values: 0+0x30}
    promql_expr_test:
      - expr: &firing count by (alertname, instance, pod, name, topic, partition) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="MhuiWorkerDown", instance="never-started"}', value: 1}
          - {labels: '{alertname="MhuiWorkerStuck", instance="stuck"}', value: 1}
          - {labels: '{alertname="MhuiWorkerWaiting", instance="a"}', value: 1}
          - {labels: '{alertname="MhuiFallingBehind", topic="sales", partition="0"}', value: 1}
          - {labels: '{alertname="MhuiIncompleteResults", instance="a"}', value: 1}
          - {labels: '{alertname="MhuiResultsResent", instance="a"}', value: 1}

  - name: results that do not come
    interval: 1m
    input_series:
      - {series: 'mhui_overdue_seconds{instance="a", topic="relay", partition="0"}', values: 0+60x30}
      - {series: 'mhui_holding_back_seconds{instance="a", topic="sales", partition="2"}', values: 0+60x30}
      - {series: 'mhui_holding_back_seconds{instance="a", topic="sales", partition="3"}', values: 0+0x30}
      # A slide of a day or of many sales: input flows, nothing is published, and nothing is due.
      - {series: 'mhui_records_total{instance="b", topic="sales", outcome="accepted"}', values: 0+950x30}
      - {series: 'mhui_results_total{instance="b", kind="final"}', values: 7+0x30}
      - {series: 'mhui_overdue_seconds{instance="b", topic="relay", partition="0"}', values: 0+0x30}
      - {series: 'mhui_holding_back_seconds{instance="b", topic="sales", partition="2"}', values: 0+60x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="MhuiNoResults", instance="a", topic="relay", partition="0"}', value: 1}
          - {labels: '{alertname="MhuiWindowHeldBack", instance="a", topic="sales", partition="2"}', value: 1}

  - name: pods found by their annotations, under one scrape job with everybody else's
    interval: 1m
    input_series:
      # The shipped label, on a pod that has never answered.
      - series: up{job="kubernetes-pods", namespace="shop", pod="new-0", instance="1", app_kubernetes_io_name="mhui-stream"}
        values: 0+0x30
      # Another's pod that is down, and a worker that is down and has labels of its own.
      - {series: 'up{job="kubernetes-pods", namespace="shop", pod="web-0", instance="2"}', values: 0+0x30}
      - {series: 'up{job="kubernetes-pods", namespace="shop", pod="a-0", instance="3"}', values: 1+0x9 0+0x20}
      - {series: 'mhui_job_info{job="kubernetes-pods", namespace="shop", pod="a-0", instance="3", name="a"}', values: 1+0x9 stale}
      # A pod that came back at another address.
      - {series: 'up{job="kubernetes-pods", namespace="shop", pod="a-1", instance="4"}', values: 1+0x4 stale}
      - {series: 'mhui_job_info{job="kubernetes-pods", namespace="shop", pod="a-1", instance="4", name="a"}', values: 1+0x4 stale}
      - {series: 'up{job="kubernetes-pods", namespace="shop", pod="a-1", instance="5"}', values: _x7 1+0x23}
      - {series: 'mhui_job_info{job="kubernetes-pods", namespace="shop", pod="a-1", instance="5", name="a"}', values: _x7 1+0x23}
      # A job's only pod, deleted.
      - {series: 'up{job="kubernetes-pods", namespace="shop", pod="b-0", instance="6"}', values: 1+0x9 stale}
      - {series: 'mhui_job_info{job="kubernetes-pods", namespace="shop", pod="b-0", instance="6", name="b"}', values: 1+0x9 stale}
      # Two jobs on one topic. Neither the other job's records nor those filtered out hide one's rejects.
      - {series: 'up{job="kubernetes-pods", namespace="shop", pod="c-0", instance="7"}', values: 1+0x30}
      - {series: 'mhui_job_info{job="kubernetes-pods", namespace="shop", pod="c-0", instance="7", name="c"}', values: 1+0x30}
      - {series: 'mhui_records_total{job="kubernetes-pods", namespace="shop", instance="7", topic="sales", outcome="accepted"}', values: 0+95x30}
      - {series: 'mhui_records_total{job="kubernetes-pods", namespace="shop", instance="7", topic="sales", outcome="filtered"}', values: 0+9900x30}
      - {series: 'mhui_records_total{job="kubernetes-pods", namespace="shop", instance="7", topic="sales", outcome="dead_letter"}', values: 0+5x30}
      - {series: 'mhui_records_total{job="kubernetes-pods", namespace="shop", instance="5", topic="sales", outcome="accepted"}', values: 0+9999x30}
      - {series: 'mhui_records_total{job="kubernetes-pods", namespace="shop", instance="5", topic="sales", outcome="dead_letter"}', values: 0+1x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="MhuiWorkerDown", pod="new-0", instance="1"}', value: 1}
          - {labels: '{alertname="MhuiWorkerDown", pod="a-0", instance="3"}', value: 1}
          - {labels: '{alertname="MhuiWorkerGone", pod="b-0"}', value: 1}
          - {labels: '{alertname="MhuiJobGone", name="b"}', value: 1}
          - {labels: '{alertname="MhuiDeadLetters", name="c", topic="sales"}', value: 1}
