"""Sources and sinks: Kafka, Debezium and files."""
