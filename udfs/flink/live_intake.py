"""Packs each Arrow batch of Kafka records. It holds no state: Flink flushes it at checkpoints."""

from typing import Any, Protocol

import msgspec
import pandas as pd
from pyflink.table.udf import ScalarFunction

from schemas.config import Config
from schemas.inputs import MARKER_KEYS, Marker, Source, check_limits
from schemas.outputs import Rejection, excerpt
from schemas.vocabulary import Lane
from udfs.intake.batch import REFUSALS, Problem, cause_of
from udfs.intake.packer import Packer, pack_notes
from udfs.warmup import calm_collector, warm_up


class Envelopes(Protocol):
    def rows_to_unwrap(self, values: list[bytes | None]) -> list[int]: ...
    def unwrap(self, key: bytes | None, value: bytes | None) -> bytes | None: ...


class PackRecords(ScalarFunction):
    def __init__(
        self, config: Config, lane: Lane, source: Source, topic: str, envelopes: Envelopes
    ) -> None:
        self._config = config
        self._lane = lane
        self._source = source
        self._topic = topic
        self._envelopes = envelopes

    def is_deterministic(self) -> bool:
        return False  # Or the planner may call it twice.

    def open(self, context: Any) -> None:
        self._packer = Packer(self._config, self._lane)
        warm_up()
        calm_collector()

    def eval(
        self, keys: pd.Series, values: pd.Series, partitions: pd.Series, offsets: pd.Series
    ) -> pd.Series:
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

    def pack(
        self, keys: list[bytes | None], values: list[bytes | None]
    ) -> tuple[list[bytes], list[Problem]]:
        problems: list[Problem] = []
        markers: list[bytes] = []
        records: dict[int, Any] = dict(enumerate(values))
        marked: set[int] = set()
        if not set(MARKER_KEYS.values()).isdisjoint(keys):
            marked = {row for row, key in enumerate(keys) if key in MARKER_KEYS.values()}
        for row in marked.union(self._envelopes.rows_to_unwrap(values)):
            value, records[row] = records[row], None
            try:
                if row not in marked:
                    records[row] = self._envelopes.unwrap(keys[row], value)
                elif value and keys[row] == MARKER_KEYS[self._lane]:
                    check_limits(value)
                    msgspec.json.decode(value, type=Marker)
                    markers.append(value)
            except REFUSALS as error:
                problems.append(Problem(row, cause_of(error)))
            if records[row] is None:
                del records[row]
        packed = self._packer.pack(self._source, records)
        # Markers go last: they vouch for all that came before them.
        after = self._packer.pack_markers(markers) if markers else []
        return packed.messages + after, sorted(problems + packed.problems)
