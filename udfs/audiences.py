"""A shard's part of each audience: a Roaring bitmap of user indices, read on demand."""

from array import array
from bisect import bisect_right
from collections import defaultdict

import numpy as np
from pyroaring import BitMap

from schemas.times import NEVER
from udfs.kernels.layouts import MEMBER_AUDIENCE, MEMBER_USER, Array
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
        self._staged: dict[bytes, list[tuple[int, int, int]]] = defaultdict(list)
        self._read: dict[bytes, tuple[BitMap, int]] = {}

    def stage(self, changes: Table) -> None:
        """Takes changes in the order in which they apply."""
        users = self._users.reserve(changes.column(MEMBER_USER)).tolist()
        details = zip(
            changes.rows["time"].tolist(), users, changes.rows["add"].tolist(), strict=True
        )
        for name, change in zip(changes.column(MEMBER_AUDIENCE).to_list(), details, strict=True):
            self._staged[name].append(change)

    def members(self, name: bytes, time: int) -> BitMap:
        """Not to be changed by the caller."""
        staged = self._staged.get(name)
        if staged is None:
            return self._stored(name)
        stop = len(staged) if time == NEVER else bisect_right(staged, (time, NEVER))
        members, applied = self._read.get(name, (None, 0))
        if members is None or applied > stop:
            members, applied = self._stored(name), 0
        for _, user, add in staged[applied:stop]:
            if add:
                members.add(user)
            else:
                members.discard(user)
        self._read[name] = members, stop
        return members

    def commit(self) -> None:
        for name in self._staged:
            if members := self.members(name, NEVER):
                members.run_optimize()
                self._area[name.hex()] = members.serialize()
            elif self._area.get(name.hex()) is not None:
                del self._area[name.hex()]
        self._staged.clear()
        self._read.clear()

    def _stored(self, name: bytes) -> BitMap:
        data = self._area.get(name.hex())
        return BitMap() if data is None else BitMap.deserialize(data)
