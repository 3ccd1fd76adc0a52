"""A shard's part of each audience: a Roaring bitmap of user indices, read on demand."""

from array import array
from itertools import pairwise

import numpy as np
from pyroaring import BitMap

from schemas.times import NEVER
from udfs.kernels.layouts import MEMBER_AUDIENCE, MEMBER_USER, Array
from udfs.names import Names
from udfs.store import Store
from udfs.table import Table
from udfs.users import Users


def as_bitmap(users: Array) -> BitMap:
    return BitMap(array("I", users.tobytes()))


def as_indices(bitmap: BitMap) -> Array:
    return np.frombuffer(bitmap.to_array(), np.int32) if bitmap else np.zeros(0, np.int32)


class Audiences:
    """Changes are staged first, so that a replay can ask for members as of any time among them."""

    def __init__(self, store: Store, users: Users) -> None:
        self._area = store.audiences
        self._users = users
        self._staged: dict[bytes, tuple[int, int]] = {}  # Spans of the columns that `stage` sets.
        self._read: dict[bytes, tuple[BitMap, int]] = {}

    def stage(self, changes: Table) -> None:
        """Takes changes in the order in which they apply. `commit` must precede the next call."""
        audiences = Names()
        numbers = audiences.add(changes.column(MEMBER_AUDIENCE))
        order = np.argsort(numbers, kind="stable")
        self._times = changes.rows["time"][order]
        self._members = self._users.reserve(changes.column(MEMBER_USER))[order]
        self._adds = changes.rows["add"][order].astype(np.bool_).tobytes()
        spans = pairwise([0, *np.bincount(numbers).cumsum().tolist()])
        self._staged = dict(zip(audiences.texts.to_list(), spans, strict=True))

    def members(self, name: bytes, time: int) -> BitMap:
        """Not to be changed by the caller."""
        if name not in self._staged:
            return self._stored(name)
        first, stop = self._staged[name]
        if time != NEVER:
            stop = first + int(self._times[first:stop].searchsorted(time, "right"))
        members, applied = self._read.get(name, (None, 0))
        if members is None or applied > stop:
            members, applied = self._stored(name), first
        while applied < stop:  # A run of additions, or of removals, at a time.
            adding = self._adds[applied]
            if (end := self._adds.find(not adding, applied, stop)) < 0:
                end = stop
            change = members.update if adding else members.difference_update
            change(as_bitmap(self._members[applied:end]))
            applied = end
        self._read[name] = members, stop
        return members

    def commit(self) -> None:
        for name in self._staged:
            if members := self.members(name, NEVER):
                members.run_optimize()
                self._area[name.hex()] = members.serialize()
            elif self._area.get(name.hex()) is not None:
                del self._area[name.hex()]
            del self._read[name]
        self._staged, self._adds = {}, b""
        self._times = self._members = np.zeros(0)

    def _stored(self, name: bytes) -> BitMap:
        data = self._area.get(name.hex())
        return BitMap() if data is None else BitMap.deserialize(data)
