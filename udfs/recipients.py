"""Who a batch of events is for."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from schemas.vocabulary import EVERYONE
from udfs.audiences import Audiences, as_bitmap, as_indices
from udfs.kernels import texts
from udfs.kernels.layouts import EVENT_AUDIENCE, EVENT_EXCLUDE, EVENT_TO, NOBODY, Array
from udfs.table import Table, Texts
from udfs.users import Users
from udfs.wheel import SLICE

WIDE = 256
"""From this many members in a shard, a send is stored as bitmaps and goes out in slices."""

_EVERYONE = EVERYONE.encode()


class Recipients(NamedTuple):
    owners: Array  # Each one's event, ascending.
    users: Array
    wide: bool  # One event, with its users ascending.


class Strangers(NamedTuple):
    """Recipients who are not users."""

    owners: Array
    ids: Texts


class Resolver:
    def __init__(self, users: Users, audiences: Audiences, wide: int = WIDE) -> None:
        self._users = users
        self._audiences = audiences
        self._wide = wide

    def resolve(self, events: Table, times: Array) -> Iterator[Recipients | Strangers]:
        """Recipients come in the order of their events, a bounded number at a time."""
        owners, *packed = texts.split(*events.column(EVENT_TO))
        named = Texts(*packed)
        users = self._users.ids.find(named)
        wanted = self._not_excluded(events, times, owners, users)
        if len(unknown := np.flatnonzero(wanted & (users == NOBODY))):
            yield Strangers(owners[unknown], named.take(unknown))
        known = wanted & (users != NOBODY)
        for recipients in self._in_order(events, times, owners[known], users[known]):
            owners, users, wide = recipients
            exist = self._users.exist(times, owners, users)
            if not exist.all():
                yield Strangers(owners[~exist], self._users.ids.texts.take(users[~exist]))
                recipients = Recipients(owners[exist], users[exist], wide)
            if len(recipients.users):
                yield recipients

    def _not_excluded(self, events: Table, times: Array, owners: Array, users: Array) -> Array:
        wanted = np.ones(len(users), np.bool_)
        if not (excluding := events.lengths(EVENT_EXCLUDE)).any():
            return wanted
        rows = np.flatnonzero(excluding * events.lengths(EVENT_TO).astype(np.bool_))
        for row, name in zip(rows, events.column(EVENT_EXCLUDE, rows).to_list(), strict=True):
            start, stop = owners.searchsorted([row, row + 1])
            named = users[start:stop]
            kept = self._without(name, times[row : row + 1], named[named != NOBODY])
            wanted[start:stop] = np.isin(named, kept) | (named == NOBODY)
        return wanted

    def _in_order(
        self, events: Table, times: Array, owners: Array, users: Array
    ) -> Iterator[Recipients]:
        """Merges the members of audiences with recipients who were named."""
        rows = np.flatnonzero(events.lengths(EVENT_AUDIENCE))
        if not len(rows):
            yield Recipients(owners, users, False)
            return
        audiences = events.column(EVENT_AUDIENCE, rows).to_list()
        excluded = events.column(EVENT_EXCLUDE, rows).to_list()
        small: dict[int, Array] = {}
        size = named_done = 0
        for row, audience, exclude in zip(rows.tolist(), audiences, excluded, strict=True):
            members = self._members(audience, times[row : row + 1])
            if exclude:
                members = self._without(exclude, times[row : row + 1], members)
            wide = len(members) >= self._wide
            if wide or size >= SLICE:
                stop = int(owners.searchsorted(row))
                yield _merged(owners[named_done:stop], users[named_done:stop], small)
                small, size, named_done = {}, 0, stop
            if wide:
                yield Recipients(np.full(len(members), row, np.int32), members, True)
            else:
                small[row] = members
                size += len(members)
        yield _merged(owners[named_done:], users[named_done:], small)

    def _members(self, audience: bytes, time: Array) -> Array:
        if audience != _EVERYONE:
            return as_indices(self._audiences.members(audience, int(time[0])))
        indices = np.arange(self._users.ids.count, dtype=np.int32)
        return indices[self._exist(time, indices)]

    def _without(self, audience: bytes, time: Array, users: Array) -> Array:
        if audience == _EVERYONE:
            return users[~self._exist(time, users)]
        return as_indices(as_bitmap(users) - self._audiences.members(audience, int(time[0])))

    def _exist(self, time: Array, users: Array) -> Array:
        return self._users.exist(time, np.zeros(len(users), np.int32), users)


def _merged(owners: Array, users: Array, members: dict[int, Array]) -> Recipients:
    rows = np.fromiter(members, np.int32, len(members))
    owners = np.concatenate([owners, rows.repeat([len(group) for group in members.values()])])
    order = np.argsort(owners, kind="stable")
    return Recipients(owners[order], np.concatenate([users, *members.values()])[order], False)
