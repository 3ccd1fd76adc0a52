"""One lane's job:  Kafka -> batch -> route -> shard -> Kafka."""

import argparse
import sys
from pathlib import Path

from pyflink.datastream import DataStream, StreamExecutionEnvironment
from pyflink.table import DataTypes, StreamTableEnvironment
from pyflink.table.udf import udf

from connectors import kafka_tables
from connectors.debezium import Envelopes
from connectors.kafka_admin import Cluster
from jobs.graph import balanced_addresses, environment, route_and_decide, setting
from schemas import topics
from schemas.config import Config, load_config
from schemas.errors import TocsinError
from schemas.inputs import Source
from schemas.times import MILLISECOND, duration
from schemas.vocabulary import LANES, Lane
from udfs.flink.live_intake import PackRecords
from udfs.flink.live_shards import OUTPUT_TYPE, Decide
from udfs.flink.routing import KEYED_TYPE, Address


def build(
    env: StreamExecutionEnvironment,
    config: Config,
    lane: Lane,
    brokers: str,
    start: str,
    timeout: int,
) -> None:
    tables = StreamTableEnvironment.create(env)
    inputs: dict[Source, str] = {
        "users": topics.USERS,
        "audiences": topics.AUDIENCES,
        "events": topics.events(lane),
    }
    addresses = balanced_addresses(config.shards)
    address = Address(
        addresses, setting(env, "taskmanager.bind-host") in ("127.0.0.1", "localhost")
    )
    messages = [
        _batches(tables, config, lane, brokers, source, topic)
        .process(address, KEYED_TYPE)
        .name("address")
        for source, topic in inputs.items()
    ]
    outputs = route_and_decide(messages, addresses, start, Decide(config, lane, start), OUTPUT_TYPE)

    tables.create_temporary_view("decided", outputs)
    tables.create_temporary_table(
        "outputs", kafka_tables.sink(brokers, lane, timeout // MILLISECOND)
    )
    tables.create_statement_set().add_insert_sql(
        "INSERT INTO outputs SELECT topic, r FROM decided CROSS JOIN UNNEST(records) AS u(r)"
    ).attach_as_datastream()
    _name_table_state(env)


def _batches(
    tables: StreamTableEnvironment,
    config: Config,
    lane: Lane,
    brokers: str,
    source: Source,
    topic: str,
) -> DataStream:
    # How long a batch may gather. Opt-outs can afford longer than events, and load faster for it.
    wait_ms = 20 if lane == "transactional" else 100 if source == "events" else 250
    for option, value in {
        "bundle.time": wait_ms,
        "bundle.size": 300_000,
        # Several to a bundle let Python work while Flink reads. Events gain more from big ones.
        "arrow.batch.size": 100_000 if source == "events" else 60_000,
    }.items():
        tables.get_config().set(f"python.fn-execution.{option}", str(value))
    pack = udf(
        PackRecords(config, lane, source, topic, Envelopes(source)),
        result_type=DataTypes.ARRAY(DataTypes.BYTES()),
        func_type="pandas",
    )
    tables.create_temporary_function(f"pack_{source}", pack)
    tables.create_temporary_table(source, kafka_tables.source(brokers, lane, topic))
    return tables.to_data_stream(
        tables.sql_query(f"""
            SELECT message FROM (
                SELECT pack_{source}(record_key, record, record_partition, record_offset) AS packed
                FROM `{source}`
            ) CROSS JOIN UNNEST(packed) AS m(message)
        """)
    )


def _name_table_state(env: StreamExecutionEnvironment) -> None:
    """The Table API's own ids change with the graph, which would orphan offsets in a savepoint."""
    for last in env._j_stream_execution_environment.getTransformations():
        for step in last.getTransitivePredecessors():
            if step.getClass().getSimpleName() in ("SourceTransformation", "SinkTransformation"):
                step.setUid("kafka-" + step.getName().partition("[")[0])


def main() -> None:
    parser = argparse.ArgumentParser(prog="jobs.live", description=__doc__)
    parser.add_argument("--lane", choices=LANES, required=True)
    parser.add_argument("--config", type=Path, required=True)
    parser.add_argument("--brokers", required=True)
    parser.add_argument("--transaction-timeout", type=duration, default="15m")
    parser.add_argument("--without-state", action="store_true")
    args = parser.parse_args()

    config, cluster = load_config(args.config), Cluster(args.brokers)
    env = environment(config, {})
    if not env.get_checkpoint_config().is_checkpointing_enabled():
        raise TocsinError("the job needs checkpoints; set execution.checkpointing.interval")
    restoring = setting(env, "execution.state-recovery.path")
    has_run = cluster.positions(topics.job_group(args.lane), topics.USERS)  # Never empty: markers.
    if has_run and not (restoring or args.without_state):
        raise TocsinError(
            f"the {args.lane} lane has run before, but its state is not being restored. Restore a"
            " savepoint, or pass --without-state to give up its held sends, caps and dedupe keys"
        )
    start = cluster.write_markers(args.lane)
    build(env, config, args.lane, args.brokers, start, args.transaction_timeout)
    env.execute(f"tocsin-{args.lane}")


if __name__ == "__main__":
    try:
        main()
    except TocsinError as error:
        sys.exit(error.tagged())
