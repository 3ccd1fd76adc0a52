"""A shard's users: resident columns, and the journal that rebuilds them."""

import numpy as np

from udfs.kernels import profiles
from udfs.kernels.layouts import EARLIER, USER, USER_ID, USER_TOKENS, USER_ZONE, Array
from udfs.kernels.profiles import Profiles
from udfs.log import PAGE_ROWS, Log
from udfs.names import Names
from udfs.store import Store
from udfs.table import Table, Texts, with_room
from udfs.zones import Zones

_NO_HISTORY = np.zeros(0, EARLIER)
_SNAPSHOT_ROWS = 16 * PAGE_ROWS


class Users:
    profiles: Profiles

    def __init__(self, store: Store, zones: Zones) -> None:
        self._zones = zones
        self._journal = Log(store, "users", USER)
        self.ids = Names()
        self._rebuild()

    def update(self, changes: Table) -> None:
        """Applies changes in order, but none with an older version than its user has."""
        self._apply(changes, by_version=True)
        self._journal.append(changes)

    def update_over_time(self, changes: Table) -> None:
        """Applies changes sorted by time. Until `settle`, a look-up sees those up to its time."""
        changes.rows["version"] = 0
        replaced = self._apply(changes, by_version=False)
        earlier = replaced.take(np.argsort(replaced["user"], kind="stable"))
        self.profiles = self.profiles._replace(earlier=earlier)
        self._journal.append(changes)

    def settle(self) -> None:
        """Forgets what users used to be, and compacts a journal that is mostly superseded."""
        if len(self.profiles.earlier):
            self.profiles = self.profiles._replace(earlier=_NO_HISTORY)
        if self._journal.rows > 2 * self.ids.count + PAGE_ROWS:
            self._compact()

    def reserve(self, ids: Texts) -> Array:
        """Each id's index. An id that is new gets one without becoming a user."""
        first = self.ids.count
        indices = self._add(ids)
        if self.ids.count > first:
            self._journal.append(self._snapshot(first, self.ids.count))
        return indices

    def exist(self, times: Array, owners: Array, users: Array) -> Array:
        """Whether each user exists at `times[owner]`."""
        return profiles.exist(self.profiles, times, owners, users)

    def _rebuild(self) -> None:
        self._versions = np.zeros(0, np.int64)
        self._tokens_used = 1
        self.profiles = Profiles(
            np.zeros(0, np.int64), np.zeros(0, np.int32), np.zeros(1, np.int64), _NO_HISTORY
        )
        for page in self._journal.pages():
            self._apply(self._journal.read(page), by_version=True)

    def _add(self, ids: Texts) -> Array:
        indices = self.ids.add(ids)
        if (count := self.ids.count) > len(self._versions):
            self._versions = with_room(self._versions, count)
            self.profiles = self.profiles._replace(
                traits=with_room(self.profiles.traits, count),
                tokens_at=with_room(self.profiles.tokens_at, count),
            )
        return indices

    def _apply(self, changes: Table, by_version: bool) -> Array:
        indices = self._add(changes.column(USER_ID))
        zones = self._zones.number(changes.column(USER_ZONE))
        offsets, heap = changes.column(USER_TOKENS)
        most = self._tokens_used + len(heap) // 4  # At worst a length for each token.
        self.profiles = self.profiles._replace(tokens=with_room(self.profiles.tokens, most))
        replaced, self._tokens_used = profiles.apply_changes(
            self.profiles,
            self._versions,
            self._tokens_used,
            changes.rows,
            indices,
            zones,
            offsets,
            heap.view(np.int64),
            by_version,
        )
        return replaced

    def _snapshot(self, first: int, stop: int) -> Table:
        rows, offsets, heap = profiles.snapshot(
            self.profiles,
            self._versions,
            tuple(self.ids.texts),
            tuple(self._zones.names.texts),
            self.profiles.tokens.view(np.uint8),
            first,
            stop,
        )
        return Table(rows, Texts(offsets, heap), 3)

    def _compact(self) -> None:
        for page in self._journal.pages():
            self._journal.drop(page)
        for first in range(0, self.ids.count, _SNAPSHOT_ROWS):
            self._journal.append(self._snapshot(first, min(first + _SNAPSHOT_ROWS, self.ids.count)))
        self._rebuild()  # Leaves superseded tokens behind.
