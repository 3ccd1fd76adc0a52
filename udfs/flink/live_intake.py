"""Packs each Arrow batch of Kafka records. It holds no state: Flink flushes it at checkpoints."""

from collections.abc import Callable
from typing import Any

import msgspec
import pandas as pd
from pyflink.table.udf import ScalarFunction

from schemas.config import Config
from schemas.inputs import MARKER_KEY_PREFIX, Marker, Source
from schemas.outputs import Rejection, excerpt
from schemas.vocabulary import Lane
from udfs.intake.packer import Packer, pack_notes
from udfs.intake.parsing import Problem, parse_each
from udfs.warmup import calm_collector, warm_up

Unwrap = Callable[[Source, bytes | None, bytes | None], bytes | None]
"""Makes a plain record of a Kafka key and value, or returns None if they hold no change."""


class PackRecords(ScalarFunction):
    def __init__(self, config: Config, lane: Lane, source: Source, topic: str, unwrap: Unwrap) -> None:
        self._config = config
        self._lane = lane
        self._source = source
        self._topic = topic
        self._unwrap = unwrap

    def is_deterministic(self) -> bool:
        return False  # Or the planner may call it twice.

    def open(self, context: Any) -> None:
        self._packer = Packer(self._config, self._lane)
        warm_up()
        calm_collector()

    def eval(self, keys: pd.Series, values: pd.Series, partitions: pd.Series, offsets: pd.Series) -> pd.Series:
        """Flink wants a row for each row, so all the messages go in the first."""
        raw = values.tolist()
        packed, problems = self.pack(keys.tolist(), raw)
        if problems:
            rejections = [
                Rejection(
                    lane=self._lane,
                    topic=self._topic,
                    partition=int(partitions.iat[row]),
                    offset=int(offsets.iat[row]),
                    cause=cause,
                    applied=applied,
                    record=excerpt(raw[row] or b""),
                )
                for row, cause, applied in problems
            ]
            packed.append(pack_notes(list(map(msgspec.json.encode, rejections))))
        return pd.Series([packed, *[None] * (len(raw) - 1)], dtype=object)

    def pack(self, keys: list[bytes | None], values: list[bytes | None]) -> tuple[list[bytes], list[Problem]]:
        problems: list[Problem] = []
        markers: list[bytes] = []
        records: dict[int, bytes] = {}

        def sort_out(row: int, value: bytes) -> None:
            key = keys[row]
            if key and key.startswith(MARKER_KEY_PREFIX):
                if value and msgspec.json.decode(value, type=Marker).lane == self._lane:
                    markers.append(value)
            elif (record := self._unwrap(self._source, key, values[row])) is not None:
                records[row] = record

        parse_each(enumerate(value or b"" for value in values), sort_out, problems)
        packed = self._packer.pack(self._source, records)
        # Markers go last: they vouch for all that came before them.
        after = self._packer.pack_markers(markers) if markers else []
        return packed.messages + after, sorted(problems + packed.problems)
