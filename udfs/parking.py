"""Batches of events that wait in the store until a time."""

import heapq
from collections.abc import Iterator

from schemas.times import NEVER
from udfs.kernels.layouts import EVENT
from udfs.store import Store, key_of
from udfs.table import Table, concat, dumps, loads

Ticket = tuple[int, ...]
"""A batch's time, then a number that keeps batches of one time in order of arrival."""

_MOST_ROWS = 8192
_MOST_BYTES = 32 << 20


class Parking:
    def __init__(self, store: Store, name: str) -> None:
        self._area = store.queues
        self._name = name
        self._tickets = store.found(name)
        self._counter = max((ticket[1] for ticket in self._tickets), default=0)

    def park(self, events: Table, until: int) -> Ticket:
        self._counter += 1
        ticket = (until, self._counter)
        self._area[key_of(self._name, ticket)] = dumps(events)
        heapq.heappush(self._tickets, ticket)
        return ticket

    def next_time(self) -> int:
        return self._tickets[0][0] if self._tickets else NEVER

    def release(self, now: int) -> Table:
        """Removes the first batches whose time has come: at least one, and not too many."""
        released: list[Table] = []
        rows = size = 0
        while self.next_time() <= now and rows < _MOST_ROWS and size < _MOST_BYTES:
            released.append(self._remove(heapq.heappop(self._tickets)))
            rows, size = rows + len(released[-1]), size + len(released[-1].strings.heap)
        return concat(released)

    def withdraw(self, tickets: set[Ticket]) -> list[Table]:
        self._tickets = sorted(set(self._tickets) - tickets)
        return [self._remove(ticket) for ticket in sorted(tickets)]

    def due(self, now: int) -> set[Ticket]:
        return {ticket for ticket in self._tickets if ticket[0] <= now}

    def everything(self) -> Iterator[tuple[Ticket, Table]]:
        return ((ticket, self._read(ticket)) for ticket in self._tickets)

    def _read(self, ticket: Ticket) -> Table:
        return loads(self._area[key_of(self._name, ticket)], EVENT)[0]

    def _remove(self, ticket: Ticket) -> Table:
        events = self._read(ticket)
        del self._area[key_of(self._name, ticket)]
        return events
