"""Live events that wait a little for a user who has yet to appear."""

from collections import defaultdict

import numpy as np

from udfs.kernels.layouts import EVENT_AUDIENCE, EVENT_TO, USER_ID
from udfs.parking import Parking, Ticket
from udfs.recipients import Strangers
from udfs.store import Store
from udfs.table import Table, concat, split_by


class Grace:
    def __init__(self, store: Store, period: int) -> None:
        self.parking = Parking(store, "grace")
        self._period = period
        self._awaited: dict[bytes, set[Ticket]] = defaultdict(set)
        for ticket, events in self.parking.everything():
            self._await(ticket, events)

    def postpone(self, now: int, events: Table, strangers: Strangers) -> Strangers:
        """Keeps those whose grace has not run out, and returns the others."""
        ends = events.rows["grace_ends"]
        ends = np.where(ends == 0, now + self._period, ends)
        may_wait = ends[strangers.owners] > now
        named: dict[int, list[bytes]] = defaultdict(list)
        ids = strangers.ids.take(np.flatnonzero(may_wait)).to_list()
        for owner, user in zip(strangers.owners[may_wait].tolist(), ids, strict=True):
            named[owner].append(user + b"\0")
        if named:
            rows = np.array(list(named))
            columns = [events.column(field, rows).to_list() for field in range(events.width)]
            columns[EVENT_TO] = [b"".join(users) for users in named.values()]
            columns[EVENT_AUDIENCE] = [b""] * len(rows)
            waiting = Table.of(events.rows.take(rows), *columns)
            waiting.rows["grace_ends"] = ends[rows]
            for end, batch in split_by(waiting, ends[rows]):
                self._await(self.parking.park(batch, end), batch)
        return Strangers(strangers.owners[~may_wait], strangers.ids.take(np.flatnonzero(~may_wait)))

    def release_for(self, users: Table) -> Table | None:
        """The events that wait for any of these users."""
        if not self._awaited:
            return None
        come = self._awaited.keys() & users.column(USER_ID).to_list()
        return self._release({ticket for user in come for ticket in self._awaited[user]})

    def release_due(self, now: int) -> Table | None:
        return self._release(self.parking.due(now)) if self.parking.next_time() <= now else None

    def _release(self, tickets: set[Ticket]) -> Table | None:
        if not tickets:
            return None
        events = concat(self.parking.withdraw(tickets))
        for user in _named(events):
            self._awaited[user] -= tickets
            if not self._awaited[user]:
                del self._awaited[user]
        return events

    def _await(self, ticket: Ticket, events: Table) -> None:
        for user in _named(events):
            self._awaited[user].add(ticket)


def _named(events: Table) -> set[bytes]:
    return set(events.column(EVENT_TO).heap.tobytes().split(b"\0")[:-1])
