"""One lane's decisions for the users of one shard.

Every change to resident state is written to the store in the same call, so a shard opened on
that store at any point between calls goes on exactly as this one would have.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from schemas.times import BEGINNING, DAY, NEVER
from schemas.vocabulary import Lane
from udfs import wheel
from udfs.audiences import Audiences
from udfs.cancellations import Cancellations
from udfs.caps import CapHistory
from udfs.dedupe import Dedupe
from udfs.kernels import pairs
from udfs.kernels.decide import World, decide, reopen_bundles
from udfs.kernels.layouts import (
    CANCELLED_FOR,
    DUPLICATE,
    EVENT_ACTOR,
    EVENT_CONTENT,
    NOBODY,
    UNKNOWN_USER,
    Array,
)
from udfs.outcomes import Outcomes
from udfs.policy import Policy
from udfs.recipients import WIDE, Resolver, Strangers
from udfs.store import Store
from udfs.table import Table, Texts
from udfs.users import Users
from udfs.wheel import Pending, Wheel

DEDUPE_WINDOW: dict[Lane, int] = {"transactional": 30 * DAY, "social": 7 * DAY, "campaign": 7 * DAY}

Postpone = Callable[[Table, Strangers], Strangers]
"""May keep some unknown recipients of these events for later. Returns the others."""


@dataclass(frozen=True)
class Tuning:
    """Sizes that change the cost of deciding, and never the decisions."""

    slice_size: int = wheel.SLICE
    wide: int = WIDE
    fingerprint_bits: int = 16


class Shard:
    def __init__(
        self,
        lane: Lane,
        policy: Policy,
        store: Store,
        users: Users,
        audiences: Audiences,
        tuning: Tuning,
    ) -> None:
        self._policy = policy
        self._users = users
        self._slice_size = tuning.slice_size
        self._resolver = Resolver(users, audiences, tuning.wide)
        self._caps = CapHistory(store, lane, policy, policy.longest_cap[lane])
        self.dedupe = Dedupe(store, lane, DEDUPE_WINDOW[lane], tuning.fingerprint_bits)
        self.cancellations = Cancellations(store, lane)
        self.wheel = Wheel(store, lane, tuning.slice_size)
        self._bundles = pairs.empty()
        for events, sends in self.wheel.everything():
            self._bundles = pairs.with_room(self._bundles, len(sends))
            reopen_bundles(self._bundles, sends, events.rows)
        self._bundles = pairs.with_room(self._bundles, 0)

    def cancel(self, cancellations: Table, times: Array, now: int) -> None:
        cancelled = np.zeros(len(cancellations), CANCELLED_FOR)
        cancelled["key"], cancelled["time"] = cancellations.rows["key"], times
        cancelled["user"] = NOBODY
        named = np.flatnonzero(cancellations.lengths(0))
        cancelled["user"][named] = self._users.reserve(cancellations.column(0, named))
        self.cancellations.add(cancelled, now)

    def admit(
        self, events: Table, times: Array, postpone: Postpone | None = None, live: bool = False
    ) -> Iterator[Outcomes]:
        """Fixes the recipients of events that arrive at `times`, in order, and claims dedupe.

        If `live`, small sends are decided at once and wide ones left for `advance`. If not, time
        moves on with the events whenever a slice of sends has piled up.
        """
        rows = events.rows
        rows["sequence"] = self.wheel.take_numbers(len(events))
        rows["actor_index"] = self._users.ids.find(events.column(EVENT_ACTOR))
        channels = self._policy.types["channels"][self._policy.kinds(rows["type"])]
        arrivals = wheel.arriving(times, channels)
        piled_up = 0
        for found in self._resolver.resolve(events, times):
            if isinstance(found, Strangers):
                owners, ids = postpone(events, found) if postpone else found
                numbers = np.arange(len(owners), dtype=np.int32)
                yield from self._refuse(events, arrivals, owners, numbers, ids, UNKNOWN_USER)
                continue
            owners, users, wide = found
            fresh = self.dedupe.claim(rows, times, owners, users, wide)
            if not fresh.all():
                ids = self._users.ids.texts
                yield from self._refuse(
                    events, arrivals, owners[~fresh], users[~fresh], ids, DUPLICATE
                )
                owners, users = owners[fresh], users[fresh]
            if not len(users):
                continue
            if wide:
                event = events.take(owners[:1], EVENT_CONTENT + 1)
                self.wheel.put_arrivals(event, arrivals[owners[:1]], users)
            elif live:
                pending = wheel.expand(events, arrivals, owners, users)
                yield self._decide(pending, wheel.ALL_USERS, BEGINNING, int(times[0]))
            else:
                self.wheel.put(wheel.expand(events, arrivals, owners, users), NEVER)
            if not live and (piled_up := piled_up + len(users)) >= self._slice_size:
                yield from self.play_until(int(times[owners[-1]]))
                piled_up = 0

    def play_until(self, time: int) -> Iterator[Outcomes]:
        """Decides all that is due by then, each at its own time."""
        while self.wheel.next_due() <= time:
            yield self.advance(time)

    def advance(self, until: int, live: bool = False) -> Outcomes:
        """Decides a slice of what is due by `until`: at that time if `live`, else when due."""
        pending, users_below = self.wheel.take(until)
        return self._decide(pending, users_below, until, until if live else BEGINNING)

    def lapses_at(self) -> int:
        return min(self.dedupe.lapses_at(), self._caps.lapses_at())

    def expire(self, now: int) -> None:
        """Drops history that nothing from `now` on can need."""
        self.dedupe.expire(now)
        self._caps.expire(now)

    def _refuse(
        self, events: Table, arrivals: Array, owners: Array, users: Array, ids: Texts, reason: int
    ) -> Iterator[Outcomes]:
        for start in range(0, len(users), self._slice_size):
            part = slice(start, start + self._slice_size)
            sends = wheel.expand(events, arrivals, owners[part], users[part]).sends
            sends["outcome"], sends["at"] = reason, sends["due"]
            yield Outcomes(self._policy, events, sends, ids)

    def _decide(self, pending: Pending, users_below: int, horizon: int, floor: int) -> Outcomes:
        events, sends = pending
        policy, ids = self._policy, self._users.ids.texts
        kinds = policy.kinds(events.rows["type"])
        rules = policy.types.take(kinds)
        capped = rules["cap_count"].any()
        if rules["bundle"].any():
            self._bundles = pairs.with_room(self._bundles, len(sends))
        now = max(horizon, floor)
        earliest = floor if floor != BEGINNING else min(int(sends["due"].min()), now)
        local = events.rows["local"]
        span = [earliest, now, *local[local != NEVER].tolist()]
        world = World(
            sends,
            events.rows,
            kinds,
            policy.rulebook,
            self._users.profiles,
            ids[:],
            policy.zones.offsets(min(span), max(span)),
            self._caps.with_room(self._users.ids.count, len(sends) if capped else 0),
            self.cancellations.table,
            self._bundles,
        )
        decide(world, users_below, horizon, floor)
        if capped:
            self._caps.record(sends, kinds)
        self._bundles = pairs.with_room(self._bundles, 0)
        self.wheel.put(pending, now)
        return Outcomes(policy, events, sends, ids)
