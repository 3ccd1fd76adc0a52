"""What the live job and the replay share: messages are routed, then decided by their shard."""

from functools import reduce
from typing import Any

from pyflink.common import Configuration, Types
from pyflink.datastream import (
    DataStream,
    KeyedProcessFunction,
    KeyedStream,
    StreamExecutionEnvironment,
)
from pyflink.java_gateway import get_gateway

from schemas.config import Config
from udfs.flink.routing import FOR_ROUTERS, KEYED_TYPE, MESSAGE_TYPE, Addresses, Route


def environment(config: Config, settings: dict[str, str]) -> StreamExecutionEnvironment:
    configuration = Configuration()
    for key, value in {
        "python.execution-mode": "thread",
        "execution.runtime-mode": "STREAMING",
        "state.backend.type": "rocksdb",
        "execution.checkpointing.incremental": "true",
        # One key group a shard. Flink then refuses a restore with another count.
        "pipeline.max-parallelism": str(config.shards),
        # Without this, UNNEST copies a whole array for each of its elements.
        "pipeline.object-reuse": "true",
        # Lets Kafka be read ahead while Python works.
        "source.reader.element.queue.capacity": "8",
        **settings,
    }.items():
        configuration.set_string(key, value)
    return StreamExecutionEnvironment.get_execution_environment(configuration)


def route_and_decide(
    inputs: list[DataStream],
    addresses: Addresses,
    start: str | None,
    shard: KeyedProcessFunction,
    output: Any,
) -> DataStream:
    for_routers = reduce(DataStream.union, map(_side_output, inputs))
    routed = keyed_by_first_field(for_routers, Types.LONG()).process(
        Route(addresses, start), KEYED_TYPE
    )
    for_shards = routed.name("route").uid("route").union(*inputs)
    return (
        keyed_by_first_field(for_shards, Types.LONG())
        .process(shard, output)
        .name("shard")
        .uid("shard")
    )


def setting(env: StreamExecutionEnvironment, key: str) -> str | None:
    value: str | None = env._j_stream_execution_environment.getConfiguration().toMap().get(key)
    return value


def balanced_addresses(shards: int) -> Addresses:
    """Keys each shard by the smallest key in its key group. 0 to 127 would miss 53 of 128."""
    murmur = get_gateway().jvm.org.apache.flink.util.MathUtils.murmurHash
    keys: dict[int, int] = {}
    key = 0
    while len(keys) < shards:
        keys.setdefault(murmur(62 + key) % shards, key)  # Java hashes Row(key) to 62 + key.
        key += 1
    return Addresses([keys[group] for group in range(shards)])


# PyFlink's `key_by` and `get_side_output` each chain a hidden Python function. On Python 3.11,
# Numba deadlocks in a thread that runs two of those. These two do without.


def keyed_by_first_field(rows: DataStream, key: Any) -> KeyedStream:
    key_type = Types.ROW([key]).get_java_type_info()
    keyed = rows._j_data_stream.keyBy(get_gateway().jvm.KeyByKeySelector(), key_type)
    return KeyedStream(keyed, MESSAGE_TYPE, rows)


def _side_output(stream: DataStream) -> DataStream:
    return DataStream(stream._j_data_stream.getSideOutput(FOR_ROUTERS.get_java_output_tag()))
