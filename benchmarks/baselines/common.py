"""The baselines get Tocsin's own Flink settings, Kafka sources and exactly-once sink."""

import argparse

from pyflink.datastream import StreamExecutionEnvironment
from pyflink.table import StreamTableEnvironment

from connectors import kafka_tables
from jobs.graph import environment
from schemas import topics
from schemas.config import Config
from schemas.vocabulary import Lane


def set_up(lane: Lane) -> tuple[StreamExecutionEnvironment, StreamTableEnvironment, str]:
    parser = argparse.ArgumentParser()
    parser.add_argument("--brokers")
    brokers = parser.parse_known_args()[0].brokers
    env = environment(Config(), {})
    tables = StreamTableEnvironment.create(env)
    for name, topic in (("users", topics.USERS), ("events", topics.events(lane))):
        tables.create_temporary_table(f"raw_{name}", kafka_tables.source(brokers, lane, topic))
    tables.create_temporary_table("outputs", kafka_tables.sink(brokers, lane, 900_000))
    return env, tables, brokers
