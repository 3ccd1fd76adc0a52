"""Pending sends, kept in the store as parcels and filed by when they fall due.

Only the parcels' labels are resident. A large send is many parcels, each a range of users,
and is worked off a slice at a time.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from schemas.times import NEVER
from udfs.kernels import cohorts
from udfs.kernels.layouts import ARRIVING, COHORT, EVENT, EVENT_CONTENT, Array
from udfs.store import Store, key_of
from udfs.table import Table, Texts, concat, dumps, loads, owners_of

SLICE = 32_768
ALL_USERS = 2**31

_SMALL_PARCEL = 128
_SMALL_PARCELS_BEFORE_MERGE = 16
_KEPT_STRINGS = EVENT_CONTENT + 1


class Pending(NamedTuple):
    events: Table  # Sorted by arrival.
    sends: Array  # Sorted by user.


class _Label(NamedTuple):
    bucket: int
    due: int
    lowest_user: int
    highest_user: int
    size: int
    number: int


def arriving(times: Array, channels: Array) -> Array:
    """A cohort for each event of a batch."""
    made = np.zeros(len(times), COHORT)
    made["due"], made["channels"], made["stage"] = times, channels, ARRIVING
    made["event"] = np.arange(len(times))
    return made


def expand(events: Table, groups: Array, owners: Array, users: Array) -> Pending:
    order = np.argsort(users, kind="stable")
    return Pending(events, cohorts.expand(groups, owners, users, order, events.rows))


class Wheel:
    def __init__(self, store: Store, name: str, slice_size: int = SLICE) -> None:
        self._area = store.queues
        self._name = f"{name}/parcel"
        self._slice = slice_size
        self._buckets: dict[int, list[_Label]] = {}
        self._first_due: dict[int, int] = {}
        self._counter = 0
        for numbers in store.found(self._name):
            self._file(label := _Label(*numbers))
            self._counter = max(self._counter, label.number + 1)

    def take_numbers(self, count: int) -> Array:
        """Numbers above any pending event's. Parcels draw on them too, and so keep the count."""
        self._counter += count
        return np.arange(self._counter - count, self._counter)

    def next_due(self) -> int:
        return min(self._first_due.values(), default=NEVER)

    def backlog(self, now: int) -> int:
        """About how many sends the next calls of `take` would return."""
        return sum(label.size for label in self._due(now))

    def put_arrivals(self, event: Table, cohort: Array, users: Array) -> None:
        """Files one event's recipients, given in ascending order."""
        cohort["event"] = 0
        for start in range(0, len(users), self._slice):
            part = users[start : start + self._slice]
            members = Texts(np.array([0, part.nbytes], np.int32), part.view(np.uint8))
            self._write(0, event, Table(cohort, members, 1), int(part[0]), int(part[-1]))

    def put(self, pending: Pending, now: int) -> None:
        """Files the sends that are not finished."""
        order, starts, buckets = cohorts.by_wheel_bucket(pending.sends, now)
        for bucket, (start, stop) in zip(buckets.tolist(), pairwise(starts.tolist()), strict=True):
            for first in range(start, stop, self._slice):
                self._pack(bucket, pending, order[first : min(first + self._slice, stop)])
            small = [label for label in self._buckets[bucket] if label.size < _SMALL_PARCEL]
            if len(small) >= _SMALL_PARCELS_BEFORE_MERGE:
                merged = self._remove(small)
                self._pack(bucket, merged, np.arange(len(merged.sends), dtype=np.int32))

    def take(self, now: int) -> tuple[Pending, int]:
        """Removes a slice of what is due, and says below which user index it is complete."""
        due = sorted(self._due(now), key=lambda label: label.highest_user)
        users_below, size = ALL_USERS, 0
        for label in due[:-1]:
            size += label.size
            if size >= self._slice:
                users_below = label.highest_user + 1
                break
        # Small parcels of the same buckets come along, to be filed again as fewer.
        early = [x for x in self._reached(now) if x.due > now and x.size < _SMALL_PARCEL]
        return self._remove([x for x in due + early if x.lowest_user < users_below]), users_below

    def everything(self) -> Iterator[Pending]:
        for labels in self._buckets.values():
            for label in labels:
                yield self._read([label])

    def _due(self, now: int) -> list[_Label]:
        return [label for label in self._reached(now) if label.due <= now]

    def _reached(self, now: int) -> list[_Label]:
        return [x for bucket, labels in self._buckets.items() if bucket <= now for x in labels]

    def _pack(self, bucket: int, pending: Pending, chosen: Array) -> None:
        events, sends = pending
        groups, offsets, users, used = cohorts.contract(sends, chosen, len(events))
        members = Table(groups, Texts(offsets, users.view(np.uint8)), 1)
        lowest, highest = sends["user"][chosen[[0, -1]]].tolist()
        self._write(bucket, events.take(used, _KEPT_STRINGS), members, lowest, highest)

    def _write(self, bucket: int, events: Table, members: Table, lowest: int, highest: int) -> None:
        due, size = int(members.rows["due"].min()), len(members.strings.heap) // 4
        label = _Label(bucket, due, lowest, highest, size, self._counter)
        self._counter += 1
        self._area[key_of(self._name, label)] = dumps(events, members)
        self._file(label)

    def _file(self, label: _Label) -> None:
        self._buckets.setdefault(label.bucket, []).append(label)
        self._first_due[label.bucket] = min(label.due, self._first_due.get(label.bucket, NEVER))

    def _remove(self, labels: list[_Label]) -> Pending:
        pending = self._read(labels)
        gone = set(labels)
        for label in labels:
            del self._area[key_of(self._name, label)]
        for bucket in {label.bucket for label in labels}:
            del self._first_due[bucket]
            for label in self._buckets.pop(bucket):
                if label not in gone:
                    self._file(label)
        return pending

    def _read(self, labels: list[_Label]) -> Pending:
        parcels = [loads(self._area[key_of(self._name, x)], EVENT, COHORT) for x in labels]
        events, members = (concat(tables) for tables in zip(*parcels, strict=True))
        if len(parcels) > 1:
            _, first, merged = np.unique(events.rows["sequence"], True, True)
            sizes = np.array([(len(events), len(members)) for events, members in parcels])
            shifts = np.repeat(sizes[:, 0].cumsum() - sizes[:, 0], sizes[:, 1])
            members.rows["event"] = merged[members.rows["event"] + shifts]
            events = events.take(first)
        offsets, heap = members.strings
        return expand(events, members.rows, owners_of(offsets, 4), heap.view(np.int32))
