"""The cancellations that a lane remembers."""

from collections.abc import Callable

import numpy as np

from schemas.times import DAY
from udfs.kernels import pairs
from udfs.kernels.layouts import CANCELLED_FOR, Array
from udfs.log import Log
from udfs.store import Store
from udfs.table import Table

REMEMBERED = 30 * DAY
"""How long a cancellation waits for its event, and between checks that it is still pending."""


class Cancellations:
    table: Array

    def __init__(self, store: Store, name: str) -> None:
        self._log = Log(store, f"{name}/cancelled", CANCELLED_FOR)
        self._rebuild()

    def add(self, cancelled: Array, now: int) -> None:
        self._log.append(Table(cancelled), now)
        self._index(cancelled)

    def lapses_at(self) -> int:
        return self._log.lapses_at(REMEMBERED)

    def expire(self, now: int, pending_keys: Callable[[], Array]) -> None:
        """Forgets old cancellations, except those whose event has yet to go out."""
        old = [self._log.read(page).rows for page in self._log.lapsed(now, REMEMBERED)]
        if old:
            cancelled = np.concatenate(old)
            needed = cancelled[np.isin(cancelled["key"], pending_keys())]
            if len(needed):
                self._log.append(Table(needed), now)
            self._rebuild()

    def _index(self, cancelled: Array) -> None:
        self.table = pairs.with_room(self.table, len(cancelled))
        pairs.put_all(self.table, cancelled.view(np.int64).reshape(-1, 3), True)

    def _rebuild(self) -> None:
        self.table = pairs.empty()
        for page in self._log.pages():
            self._index(self._log.read(page).rows)
