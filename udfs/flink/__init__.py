"""Thin Flink functions around the intake, the routers and the shards."""
