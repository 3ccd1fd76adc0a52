"""Which users have seen which dedupe keys.

Single claims lie in log pages. A resident Cuckoo filter says which pages may hold one: a miss
reads nothing, and a hit is confirmed on the page, so a false positive costs only that read.
A key claimed by many users at once is one bitmap, found through a small resident index.
"""

from typing import NamedTuple

import numpy as np
from pyroaring import BitMap

from schemas.times import NEVER
from udfs.audiences import as_bitmap, as_indices
from udfs.kernels import claims, cuckoo, pairs
from udfs.kernels.layouts import CLAIM, Array
from udfs.log import PAGE_ROWS, Log
from udfs.store import Store, key_of
from udfs.table import Table

_FULL_LOAD = 0.94


class _WideClaim(NamedTuple):
    time: int
    low: int
    high: int
    number: int


class Dedupe:
    def __init__(self, store: Store, name: str, window: int, fingerprint_bits: int = 16) -> None:
        self._area = store.pages
        self._window = window
        self._bits = fingerprint_bits
        self._log = Log(store, f"{name}/claims", CLAIM)
        self._wide_name = f"{name}/wide-claims"
        self._wide_by_age: dict[_WideClaim, None] = {}
        self._wide_by_key: dict[int, list[_WideClaim]] = {}
        for numbers in store.found(self._wide_name):
            self._index(_WideClaim(*numbers))
        self._rebuild_filter()
        self.pages_read = 0

    def claim(self, events: Array, times: Array, owners: Array, users: Array, wide: bool) -> Array:
        """Claims the key of `events[owner]` for each user, in order. True where it was unclaimed.

        `wide` says that all of them have one owner, and that no user repeats.
        """
        fresh = self._outside_wide_claims(events, times, owners, users, wide)
        if self._log.rows or not wide:
            wanted = claims.make(events, times, owners, users)
            seen = self._confirmed(wanted, room=0 if wide else len(wanted))
            claims.drop_repeats(seen, wanted, fresh, self._window, not wide)
            if not wide:
                self._record(wanted.compress(fresh))
        if wide and fresh.any():
            self._record_wide(events[owners[0]], int(times[owners[0]]), users[fresh])
        return fresh

    def lapses_at(self) -> int:
        oldest = next(iter(self._wide_by_age), None)
        return min(
            self._log.lapses_at(self._window), oldest.time + self._window if oldest else NEVER
        )

    def expire(self, now: int) -> None:
        for page in self._log.lapsed(now, self._window):
            cuckoo.delete(self._buckets, self._bits, self._log.read(page).rows, page)
        if self._buckets.size > 16 * max(self._log.rows, PAGE_ROWS):
            self._rebuild_filter()
        while self.lapses_at() <= now:
            claim = next(iter(self._wide_by_age))
            del self._wide_by_age[claim], self._area[key_of(self._wide_name, claim)]
            self._wide_by_key[claim.low].remove(claim)
            if not self._wide_by_key[claim.low]:
                del self._wide_by_key[claim.low]

    def _confirmed(self, wanted: Array, room: int) -> Array:
        """The stored claims of every page that the filter points to, with room for more."""
        seen = pairs.empty(room)
        for tag in cuckoo.matching_tags(self._buckets, self._bits, wanted).tolist():
            for page in self._log.pages_tagged(tag, cuckoo.TAG_MASK):
                stored = self._log.read(page).rows
                self.pages_read += 1
                seen = pairs.with_room(seen, room + len(stored))
                pairs.put_all(seen, stored.view(np.int64).reshape(-1, 3), False)
        return seen

    def _outside_wide_claims(
        self, events: Array, times: Array, owners: Array, users: Array, wide: bool
    ) -> Array:
        fresh = np.ones(len(users), np.bool_)
        if not self._wide_by_key:
            return fresh
        lows = events["dedupe_low"][owners[:1] if wide else owners]
        for low in self._wide_by_key.keys() & set(lows.tolist()):
            rows = np.arange(len(users)) if wide else np.flatnonzero(lows == low)
            asked = as_bitmap(users[rows])
            for claim in self._wide_by_key[low]:
                holders = BitMap.deserialize(self._area[key_of(self._wide_name, claim)])
                stands = (events["dedupe_high"] == claim.high) & (times < claim.time + self._window)
                held = np.isin(users[rows], as_indices(asked & holders))
                fresh[rows[held & stands[owners[rows]]]] = False
        return fresh

    def _record(self, made: Array) -> None:
        for start in range(0, len(made), PAGE_ROWS):
            part = made[start : start + PAGE_ROWS]
            page = self._log.append(Table(part), int(part[-1]["time"]))
            fits = self._log.rows <= self._buckets.size * _FULL_LOAD
            if not (fits and cuckoo.add(self._buckets, self._bits, part, page)):
                self._rebuild_filter(2 * len(self._buckets))

    def _record_wide(self, event: np.void, time: int, users: Array) -> None:
        low = int(event["dedupe_low"])
        number = max((claim.number for claim in self._wide_by_key.get(low, ())), default=-1) + 1
        claim = _WideClaim(time, low, int(event["dedupe_high"]), number)
        holders = as_bitmap(users)
        holders.run_optimize()
        self._area[key_of(self._wide_name, claim)] = holders.serialize()
        self._index(claim)

    def _index(self, claim: _WideClaim) -> None:
        self._wide_by_age[claim] = None
        self._wide_by_key.setdefault(claim.low, []).append(claim)

    def _rebuild_filter(self, at_least: int = 1) -> None:
        needed = int(self._log.rows / _FULL_LOAD / cuckoo.SLOTS)
        size = max(at_least, 1 << needed.bit_length())
        while True:
            self._buckets = np.zeros((size, cuckoo.SLOTS), np.uint32)
            if all(
                cuckoo.add(self._buckets, self._bits, self._log.read(page).rows, page)
                for page in self._log.pages()
            ):
                return
            size *= 2
