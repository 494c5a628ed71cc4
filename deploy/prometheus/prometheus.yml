global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: mhui-stream
    static_configs:
      - targets: ["worker-1:8480", "worker-2:8480"]
