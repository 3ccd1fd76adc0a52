"""Kafka topics as Flink tables of raw bytes."""

from pyflink.table import DataTypes, Schema, TableDescriptor

from schemas import topics
from schemas.vocabulary import Lane


def source(brokers: str, lane: Lane, topic: str) -> TableDescriptor:
    schema = (
        Schema.new_builder()
        .column("record_key", DataTypes.BYTES())
        .column("record", DataTypes.BYTES())
        .column_by_metadata("record_partition", DataTypes.INT(), "partition", True)
        .column_by_metadata("record_offset", DataTypes.BIGINT(), "offset", True)
    )
    return _table(
        schema,
        brokers,
        {
            "topic": topic,
            "key.format": "raw",
            "key.fields": "record_key",
            "value.fields-include": "EXCEPT_KEY",
            # Without state, users and audiences are read anew, but past events are not resent.
            "scan.startup.mode": "earliest-offset"
            if topic in topics.COMPACTED
            else "group-offsets",
            "properties.auto.offset.reset": "earliest",
            "properties.group.id": topics.job_group(lane),
            "properties.isolation.level": "read_committed",
            "properties.max.poll.records": "10000",
        },
    )


def sink(brokers: str, lane: Lane, transaction_timeout_ms: int) -> TableDescriptor:
    """One sink for all of a lane's topics, so that they commit together."""
    schema = (
        Schema.new_builder()
        .column_by_metadata("topic", DataTypes.STRING())
        .column("record", DataTypes.BYTES())
    )
    options = {
        "topic": ";".join(topics.written_by(lane)),
        "properties.compression.type": "lz4",
        "properties.batch.size": str(256 << 10),
        "sink.delivery-guarantee": "at-least-once",
    }
    if lane != "transactional":  # There, waiting for a checkpoint would cost too much latency.
        options |= {
            "sink.delivery-guarantee": "exactly-once",
            "sink.transactional-id-prefix": topics.job_group(lane),
            "sink.transaction-naming-strategy": "POOLING",
            "properties.transaction.timeout.ms": str(transaction_timeout_ms),
        }
    return _table(schema, brokers, options)


def _table(schema: Schema.Builder, brokers: str, options: dict[str, str]) -> TableDescriptor:
    builder = TableDescriptor.for_connector("kafka").schema(schema.build())
    for key, value in {
        "properties.bootstrap.servers": brokers,
        "value.format": "raw",
        **options,
    }.items():
        builder.option(key, value)
    return builder.build()
