# The rules know a worker by its metrics, since under Kubernetes the scrape job is seldom ours alone.
groups:
  - name: mhui-stream
    rules:
      - alert: MhuiWorkerDown
        # One that has never answered is known by its scrape job's name or its pod's label.
        expr: >-
          up{job=~"mhui-stream.*"} == 0
          or up{app_kubernetes_io_name="mhui-stream"} == 0
          or up == 0 and on (job, instance, pod) last_over_time(mhui_job_info[1d])
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer. If it has stopped, its last log line says why."

      - alert: MhuiWorkerGone
        # A pod that is deleted or cannot be scheduled has no `up` at all.
        expr: >-
          group by (namespace, pod) (last_over_time(mhui_job_info{pod!=""}[1h]))
          unless on (namespace, pod) up
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Pod {{ $labels.pod }} was a worker, and is gone."

      - alert: MhuiJobGone
        expr: >-
          group by (namespace, name) (last_over_time(mhui_job_info[1d]))
          unless on (namespace, name) mhui_job_info
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Job {{ $labels.name }} has no worker."

      - alert: MhuiNoResults
        # The worker allows for the slide: it counts from when a final result is due.
        expr: mhui_overdue_seconds > 600
        labels: {severity: critical}
        annotations:
          summary: "Input is accepted, and the results of {{ $labels.topic }}/{{ $labels.partition }} do not come."

      - alert: MhuiWindowHeldBack
        expr: mhui_holding_back_seconds > 600 and on (job, instance) mhui_overdue_seconds > 600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.topic }}/{{ $labels.partition }} holds the global window back."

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
          sum by (namespace, name, topic) (
            rate(mhui_records_total{outcome="dead_letter"}[10m])
            * on (job, instance) group_left (name) mhui_job_info
          ) > 0.01 * sum by (namespace, name, topic) (
            rate(mhui_records_total{outcome!="filtered"}[10m])
            * on (job, instance) group_left (name) mhui_job_info
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} rejects over 1% of {{ $labels.topic }}. `mhui-stream dead-letters` lists the causes."

      - alert: MhuiResultsResent
        expr: increase(mhui_resent_results_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Kafka lost a result that it had acknowledged, and {{ $labels.instance }} sent it again."

      - alert: MhuiIncompleteResults
        expr: increase(mhui_incomplete_results_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} published an incomplete result. Its advice says what to change."
