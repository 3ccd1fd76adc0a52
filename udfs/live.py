"""Drives a shard by the wall clock, with input in order of arrival."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from schemas.times import HOUR, NEVER, duration
from schemas.vocabulary import Lane
from udfs.audiences import Audiences
from udfs.catchup import CatchUp
from udfs.grace import Grace
from udfs.kernels.layouts import Array
from udfs.manifest import reconcile
from udfs.messages import Kind
from udfs.outcomes import Outcomes
from udfs.parking import Parking
from udfs.policy import Policy
from udfs.shard import Shard, Tuning
from udfs.store import Store
from udfs.table import Table, split_by
from udfs.users import Users


class LiveShard:
    def __init__(
        self, lane: Lane, policy: Policy, store: Store, start: str, tuning: Tuning | None = None
    ) -> None:
        config = reconcile(store, lane, policy.config)
        if config != policy.config:
            policy = Policy(config)
        self._users = Users(store, policy.zones)
        self._audiences = Audiences(store, self._users)
        self._shard = Shard(lane, policy, store, self._users, self._audiences, tuning or Tuning())
        self._catch_up = CatchUp(store, start)
        self._parked = Parking(store, "parked")
        self._grace = Grace(store, duration(config.unknown_user_grace))

    def receive(self, kind: Kind, table: Table, now: int) -> Iterator[Outcomes]:
        if kind == Kind.USERS:
            self._users.update(table)
            self._users.settle()
            if waiting := self._grace.release_for(table):
                yield from self._accept(waiting, now)
        elif kind == Kind.MEMBERSHIPS:
            self._audiences.stage(table)
            self._audiences.commit()
        elif kind == Kind.CANCELLATIONS:
            # Dated zero, so that it holds even if the clock steps back.
            self._shard.cancel(table, np.zeros(len(table), np.int64), now)
        elif kind == Kind.MARKERS:
            self._catch_up.note(table)
        else:
            yield from self._accept(self._without_scheduled(table, now), now)

    def next_wake(self) -> int:
        if not self._catch_up.done:
            return NEVER
        lapse = min(self._shard.lapses_at(), self._shard.cancellations.lapses_at())
        return min(
            self._shard.wheel.next_due(),
            self._parked.next_time(),
            self._grace.parking.next_time(),
            lapse if lapse == NEVER else lapse + -lapse % HOUR,
        )

    def backlog(self, now: int) -> int:
        return self._shard.wheel.backlog(now)

    def wake(self, now: int) -> Iterator[Outcomes]:
        """Does a bounded part of what is due; `next_wake` says whether more is left."""
        if not self._catch_up.done:
            return
        if self._shard.wheel.next_due() <= now:
            yield self._shard.advance(now, live=True)
        if overdue := self._grace.release_due(now):
            yield from self._admit(overdue, now)
        if self._parked.next_time() <= now:
            yield from self._admit(self._parked.release(now), now)
        self._shard.expire(now)
        self._shard.cancellations.expire(now, self._pending_keys)

    def _without_scheduled(self, events: Table, now: int) -> Table:
        early = (events.rows["time"] > now) & (events.rows["scheduled"] != 0)
        if not early.any():
            return events
        scheduled = events.take(np.flatnonzero(early))
        for time, batch in split_by(scheduled, scheduled.rows["time"]):
            self._parked.park(batch, time)
        return events.take(np.flatnonzero(~early))

    def _accept(self, events: Table, now: int) -> Iterator[Outcomes]:
        if not events:
            return
        if self._catch_up.done and self._parked.next_time() > now:
            yield from self._admit(events, now)
        else:
            self._parked.park(events, now)

    def _admit(self, events: Table, now: int) -> Iterator[Outcomes]:
        times = np.full(len(events), now)
        return self._shard.admit(events, times, partial(self._grace.postpone, now), live=True)

    def _pending_keys(self) -> Array:
        keys = [pending.events.rows["key"].copy() for pending in self._shard.wheel.everything()]
        for parking in (self._parked, self._grace.parking):
            keys += [events.rows["key"].copy() for _, events in parking.everything()]
        return np.concatenate([np.zeros(0, np.int64), *keys])
