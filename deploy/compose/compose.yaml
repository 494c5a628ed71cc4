# One broker, two workers and Prometheus on one machine. Every port is published on loopback only.
name: mhui-stream

x-command: &command
  image: mhui-stream:0.1.0
  configs:
    - source: job
      target: /etc/mhui-stream/job.toml
  cap_drop: [ALL]

x-worker: &worker
  <<: *command
  pull_policy: never  # `topics` builds the image
  depends_on:
    topics:
      condition: service_completed_successfully
  restart: unless-stopped
  stop_grace_period: 30s
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8480/healthz')"]
    start_period: 30s

services:
  kafka:
    image: apache/kafka:4.2.2
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,PLAINTEXT://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,PLAINTEXT://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      start_period: 60s
      start_interval: 2s

  topics:
    <<: *command
    build:
      context: ../..
      dockerfile: deploy/Dockerfile
    command: [topics, apply, --job=/etc/mhui-stream/job.toml]
    depends_on:
      kafka:
        condition: service_healthy

  worker-1:
    <<: *worker
    # A published port does not arrive from the container's own loopback, hence --share-page.
    command:
      - worker
      - --job=/etc/mhui-stream/job.toml
      - --data-dir=/var/lib/mhui-stream/state
      - --http=0.0.0.0:8480
      - --share-page
    ports: ["127.0.0.1:8480:8480"]
    volumes: ["worker-1:/var/lib/mhui-stream"]

  worker-2:
    <<: *worker
    volumes: ["worker-2:/var/lib/mhui-stream"]

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ../prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    restart: unless-stopped

configs:
  job:
    file: job.toml

volumes:
  kafka:
  worker-1:
  worker-2:
  prometheus:
