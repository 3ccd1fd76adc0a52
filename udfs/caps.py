"""The recent deliveries that count towards frequency caps."""

import numpy as np

from schemas.times import SECOND
from udfs.kernels import caps, cohorts
from udfs.kernels.caps import Counted
from udfs.kernels.layouts import COUNTED, COUNTED_COHORT, Array
from udfs.log import Log
from udfs.policy import Policy
from udfs.store import Store
from udfs.table import Table, Texts, with_room


class CapHistory:
    _counted: Counted

    def __init__(self, store: Store, name: str, policy: Policy, keep: int) -> None:
        self._log = Log(store, f"{name}/counted", COUNTED_COHORT)
        self._policy = policy
        self._keep = keep + SECOND
        self._rebuild()

    def with_room(self, users: int, deliveries: int) -> Counted:
        """The resident chains, for `decide` to read and extend."""
        latest, entries, used = self._counted
        if deliveries:
            entries = with_room(entries, int(used[0]) + deliveries + 1)
            self._counted = Counted(with_room(latest, users), entries, used)
        return self._counted

    def record(self, sends: Array, kinds: Array) -> None:
        """Stores what `decide` has just added to the chains."""
        keys, users = caps.counted_sends(sends, kinds, self._policy.types)
        if len(users):
            order, starts = cohorts.group(keys)
            rows = keys[order[starts[:-1]]].view(COUNTED_COHORT).ravel()
            table = Table(rows, Texts(starts * 4, users[order].view(np.uint8)), 1)
            table = table.take(np.argsort(rows["second"], kind="stable"))
            self._log.append(table, int(table.rows[-1]["second"]) * SECOND, len(users))

    def lapses_at(self) -> int:
        return self._log.lapses_at(self._keep)

    def expire(self, now: int) -> None:
        if (
            list(self._log.lapsed(now, self._keep))
            and self._log.rows * 3 <= self._counted.used[0] * 2
        ):
            self._rebuild()

    def _rebuild(self) -> None:
        self._counted = Counted(np.zeros(0, np.int32), np.zeros(1, COUNTED), np.zeros(1, np.int64))
        for page in self._log.pages():
            table = self._log.read(page)
            users = table.strings.heap.view(np.int32)
            counted = self.with_room(int(users.max()) + 1, len(users))
            kinds = self._policy.kinds(table.rows["type"])
            caps.recount(counted, table.rows, kinds, table.strings.offsets, users)
