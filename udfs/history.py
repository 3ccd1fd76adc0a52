"""Drives a shard through history, in event time. Input comes in any order and any amount."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from schemas.times import DAY, NEVER
from schemas.vocabulary import LANES
from udfs.audiences import Audiences
from udfs.kernels.layouts import EVENT_ID, Array
from udfs.messages import Kind, kind_of, table_of, to_shard
from udfs.outcomes import Outcomes
from udfs.policy import Policy
from udfs.shard import Shard, Tuning
from udfs.store import Store, key_of
from udfs.table import Table, concat, split_by
from udfs.users import Users

STRETCH_BYTES = 16 << 20
"""About how much of a shard's input is in memory at once."""

_SAMPLES_IN_A_STRETCH = 256

Stretch = dict[Kind, Table]


class History:
    def __init__(
        self,
        policy: Policy,
        store: Store,
        tuning: Tuning | None = None,
        stretch_bytes: int = STRETCH_BYTES,
    ) -> None:
        self._policy = policy
        self._store = store
        self._tuning = tuning or Tuning()
        self._stretch_bytes = stretch_bytes
        self._spilled: list[str] = []
        self._keys_made = self._size = 0
        self._sampled_times: list[int] = []

    def spill(self, message: bytes) -> None:
        """Stores input, and samples a time for every so many bytes of it."""
        self._spilled.append(self._put(message))
        step = max(self._stretch_bytes // _SAMPLES_IN_A_STRETCH, 1)
        positions = np.arange(-self._size % step, len(message), step)
        self._size += len(message)
        if len(positions):
            times = table_of(message).rows["time"]
            self._sampled_times += times[positions * len(times) // len(message)].tolist()

    def play(self) -> Iterator[Outcomes]:
        policy, store = self._policy, self._store
        users = Users(store, policy.zones)
        audiences = Audiences(store, users)
        shards = [Shard(lane, policy, store, users, audiences, self._tuning) for lane in LANES]
        for stretch in self._stretches():
            end = max(int(table.rows["time"].max()) for table in stretch.values())
            if changes := stretch.get(Kind.USERS):
                users.update_over_time(_in_file_order(changes))
            if changes := stretch.get(Kind.MEMBERSHIPS):
                audiences.stage(_in_file_order(changes))
            for lane, table in self._by_lane(stretch.get(Kind.CANCELLATIONS)):
                shards[lane].cancel(table, table.rows["time"], end)
            for lane, table in self._by_lane(stretch.get(Kind.EVENTS)):
                events = table.take(_arrival_order(table))
                yield from shards[lane].admit(events, events.rows["time"].copy())
            for shard in shards:
                yield from shard.play_until(end)
                shard.expire(end)
            audiences.commit()
            users.settle()
        for shard in shards:
            while (due := shard.wheel.next_due()) != NEVER:
                yield from shard.play_until(due + 7 * DAY)

    def _by_lane(self, table: Table | None) -> list[tuple[int, Table]]:
        if not table:
            return []
        return split_by(table, self._policy.types["lane"][self._policy.kinds(table.rows["type"])])

    def _stretches(self) -> Iterator[Stretch]:
        """A distribution sort. All that happens at one instant stays in one stretch."""
        cuts = np.unique(sorted(self._sampled_times)[_SAMPLES_IN_A_STRETCH::_SAMPLES_IN_A_STRETCH])
        if not len(cuts):
            yield from self._take(self._spilled, NEVER)
            return
        keys: dict[int, list[str]] = defaultdict(list)
        for unsorted in self._take(self._spilled, self._stretch_bytes):
            for kind, table in unsorted.items():
                for number, part in split_by(table, cuts.searchsorted(table.rows["time"])):
                    keys[number].append(self._put(to_shard(0, kind, part)))
        for number in sorted(keys):
            yield from self._take(keys[number], NEVER)

    def _put(self, message: bytes) -> str:
        self._keys_made += 1
        key = key_of("spill", [self._keys_made])
        self._store.queues[key] = message
        return key

    def _take(self, keys: list[str], most_bytes: int) -> Iterator[Stretch]:
        tables: dict[Kind, list[Table]] = defaultdict(list)
        size = 0
        for key in keys:
            message = self._store.queues[key]
            del self._store.queues[key]
            tables[kind_of(message)].append(table_of(message))
            size += len(message)
            if size >= most_bytes or key == keys[-1]:
                yield {kind: concat(tables.pop(kind)) for kind in list(tables)}
                size = 0


def _in_file_order(changes: Table) -> Table:
    return changes.take(np.lexsort((changes.rows["order"], changes.rows["time"])))


def _arrival_order(events: Table) -> Array:
    """By time, then id, then all else, so that the order of the input never matters."""
    times = events.rows["time"]
    order = np.argsort(times, kind="stable")
    same = np.diff(times[order]) == 0
    tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
    if len(tied):
        rows = order[tied]
        columns = (events.column(field, rows).to_list() for field in range(EVENT_ID, events.width))
        keys = zip(times[rows].tolist(), *columns, events.rows[rows].tolist(), rows, strict=True)
        order[tied] = [key[-1] for key in sorted(keys)]
    return order
