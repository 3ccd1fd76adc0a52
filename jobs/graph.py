"""What the live job and the replay share: messages are routed, then decided by their shard."""

from typing import Any

from pyflink.common import Configuration, Types
from pyflink.datastream import DataStream, KeyedProcessFunction, StreamExecutionEnvironment
from pyflink.java_gateway import get_gateway

from schemas.config import Config
from udfs.flink.routing import FOR_ROUTERS, MESSAGE_TYPE, Route
from udfs.messages import ROUTERS, address_of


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
        **settings,
    }.items():
        configuration.set_string(key, value)
    return StreamExecutionEnvironment.get_execution_environment(configuration)


def route_and_decide(
    messages: DataStream, config: Config, start: str | None, shard: KeyedProcessFunction, output: Any
) -> DataStream:
    shard_keys = _balanced_keys(config.shards)
    router_keys = [shard_keys[router * config.shards // ROUTERS] for router in range(ROUTERS)]
    routed = (
        _side_output(messages)
        .key_by(lambda message: router_keys[address_of(message)], Types.LONG())
        .process(Route(config.shards, start), MESSAGE_TYPE)
        .name("route")
        .uid("route")
    )
    return (
        messages.union(routed)
        .key_by(lambda message: shard_keys[address_of(message)], Types.LONG())
        .process(shard, output)
        .name("shard")
        .uid("shard")
    )


def _side_output(stream: DataStream) -> DataStream:
    # `get_side_output` chains a hidden Python map, behind which Numba hangs on Python 3.11.
    return DataStream(stream._j_data_stream.getSideOutput(FOR_ROUTERS.get_java_output_tag()))


def _balanced_keys(shards: int) -> list[int]:
    """For each key group, the smallest key in it. Keys 0 to 127 would miss 53 of 128 groups."""
    murmur = get_gateway().jvm.org.apache.flink.util.MathUtils.murmurHash
    keys: dict[int, int] = {}
    key = 0
    while len(keys) < shards:
        keys.setdefault(murmur(62 + key) % shards, key)  # Java hashes Row(key) to 62 + key.
        key += 1
    return [keys[group] for group in range(shards)]
