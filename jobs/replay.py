"""The job over files, in event time:  files -> batch -> route -> shard -> files."""

from collections.abc import Iterator

import msgspec
from pyflink.common import Types

from connectors.files.reading import read
from connectors.files.results import ResultFiles
from jobs.graph import balanced_addresses, environment, route_and_decide
from schemas.config import Config
from schemas.files import InputFile, Progress
from udfs.flink.replaying import PlayShard, ReadFile
from udfs.flink.routing import KEYED_TYPE


def run(
    config: Config, files: list[InputFile], results: ResultFiles, settings: dict[str, str]
) -> Iterator[Progress]:
    env = environment(config, {"restart-strategy.type": "none", **settings})
    addresses = balanced_addresses(config.shards)
    messages = (
        env.from_collection(range(len(files)), Types.INT())
        .rebalance()  # Also keeps Python out of the source's own thread.
        .process(ReadFile(config, addresses, files, read, results), KEYED_TYPE)
        .name("batch")
    )
    reports = route_and_decide(
        [messages], addresses, None, PlayShard(config, results), Types.STRING()
    )
    with reports.execute_and_collect("tocsin-replay") as collected:
        for report in collected:
            yield msgspec.json.decode(report, type=Progress)
