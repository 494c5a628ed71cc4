groups:
  - name: mhui-stream
    rules:
      - alert: MhuiWorkerDown
        expr: up{job=~"mhui-stream.*"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer. If it has stopped, its last log line says why."

      - alert: MhuiWorkerStuck
        expr: mhui_stuck == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has work in hand and makes no progress."

      - alert: MhuiWorkerWaiting
        expr: mhui_waiting == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is waiting ({{ $labels.reason }}); see its log."

      - alert: MhuiFallingBehind
        expr: mhui_lag_records > 10000 and deriv(mhui_lag_records[10m]) >= 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.topic }}/{{ $labels.partition }} is behind and not catching up."

      - alert: MhuiDeadLetters
        expr: >-
          sum by (job, topic) (rate(mhui_records_total{outcome="dead_letter"}[10m]))
          > 0.01 * sum by (job, topic) (rate(mhui_records_total[10m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of {{ $labels.topic }} is rejected. `mhui-stream dead-letters` lists the causes."

      - alert: MhuiIncompleteResults
        expr: increase(mhui_incomplete_results_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} published an incomplete result. Its advice says what to change."
