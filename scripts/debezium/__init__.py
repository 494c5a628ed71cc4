"""Real Debezium, on Kafka Connect and PostgreSQL, feeding a job whose results are held against SQL."""
