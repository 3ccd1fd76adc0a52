"""Kafka and the lanes' Flink applications on one machine, on loopback."""
