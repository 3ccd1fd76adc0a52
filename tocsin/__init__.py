"""What runs beside Flink: the command line, replays and the local stack."""
