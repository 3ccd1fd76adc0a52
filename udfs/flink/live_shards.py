"""Runs the shards of a subtask by the wall clock, with one Flink timer each."""

import time
from collections.abc import Iterator
from typing import Any

from pyflink.common import Row, Types
from pyflink.datastream import KeyedProcessFunction, RuntimeContext

from schemas import topics
from schemas.config import Config
from schemas.times import MILLISECOND, NEVER
from schemas.vocabulary import Lane
from udfs import messages
from udfs.flink.routing import MESSAGE_TYPE
from udfs.flink.state import KeyedStores
from udfs.live import LiveShard
from udfs.messages import Kind
from udfs.outcomes import Outcomes
from udfs.policy import Policy
from udfs.records import to_records
from udfs.turns import Turns
from udfs.warmup import calm_collector, warm_up

OUTPUT_TYPE = Types.ROW_NAMED(
    ["topic", "records"], [Types.STRING(), Types.OBJECT_ARRAY(MESSAGE_TYPE)]
)

_TICK = 250 * MILLISECOND  # Due times are rounded up to this, so that they are met in batches.
_BULK = 1024  # Work of this many sends takes turns with input.


def _now() -> int:
    return time.time_ns() // 1000


class Decide(KeyedProcessFunction):
    def __init__(self, config: Config, lane: Lane, start: str) -> None:
        self._config = config
        self._lane = lane
        self._start = start

    def open(self, context: RuntimeContext) -> None:
        self._stores = KeyedStores(context)
        self._policy = Policy(self._config)
        self._shards: dict[int, LiveShard] = {}
        self._timers: dict[int, int] = {}
        self._turns = Turns()
        warm_up()
        calm_collector()

    def process_element(self, message: bytes, context: Any) -> Iterator[Row]:
        kind, table = messages.kind_of(message), messages.table_of(message)
        if kind == Kind.NOTES:
            yield Row(topics.REJECTED, table.column(0).to_list())
            return
        key = context.get_current_key()
        shard = self._shard(key)
        yield from self._rows(shard.receive(kind, table, _now()))
        self._turns.note_input(_now())
        self._set_timer(key, shard.next_wake(), context)

    def on_timer(self, timestamp: int, context: Any) -> Iterator[Row]:
        key = context.get_current_key()
        if self._timers.get(key) == timestamp:
            del self._timers[key]
        shard, now = self._shard(key), _now()
        bulk = shard.backlog(now) >= _BULK
        if bulk and (resume := self._turns.bulk_may_start(now)) > now:
            self._set_timer(key, resume, context, exactly=True)
            return
        yield from self._rows(shard.wake(now))
        if bulk:
            self._turns.note_bulk(now, _now())
        self._set_timer(key, shard.next_wake(), context)

    def _shard(self, key: int) -> LiveShard:
        if key not in self._shards:
            self._shards[key] = LiveShard(
                self._lane, self._policy, self._stores.open(), self._start
            )
        return self._shards[key]

    def _rows(self, results: Iterator[Outcomes]) -> Iterator[Row]:
        for outcomes in results:
            if outcomes:
                for topic, records in to_records(self._lane, outcomes).items():
                    yield Row(topic, records)

    def _set_timer(self, key: int, wake: int, context: Any, exactly: bool = False) -> None:
        if wake == NEVER:
            return
        now = _now()
        if wake > now and not exactly:
            wake += -wake % _TICK
        # A timer that is already due would keep Flink from reading input.
        timestamp = max(wake, now) // MILLISECOND + 1
        if timestamp < (old := self._timers.get(key, NEVER)):
            timers = context.timer_service()
            if old != NEVER:
                timers.delete_processing_time_timer(old)
            timers.register_processing_time_timer(timestamp)
            self._timers[key] = timestamp
