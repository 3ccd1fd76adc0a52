"""Numbers the time zones in use, and tabulates their UTC offsets for the kernels."""

from bisect import bisect_left
from datetime import datetime
from functools import cache

import numpy as np

from schemas.times import DAY, SECOND
from schemas.zones import load_zone, zone_name
from udfs.kernels.clock import Offsets
from udfs.kernels.layouts import Array
from udfs.names import Names
from udfs.table import Texts

_ERA = 512 * DAY
_LOOK_AROUND = 7 * DAY


class Zones:
    """Zone zero is the default zone, and has the empty name."""

    def __init__(self, default: str) -> None:
        self._default = zone_name(default) or "UTC"
        self.names = Names()
        self.names.add(Texts.of([b""]))
        self._eras = range(0)
        self._offsets: Offsets | None = None

    def number(self, names: Texts) -> Array:
        numbers = self.names.find(names)
        unknown = np.flatnonzero(numbers < 0)
        if len(unknown):
            numbers[unknown] = self.names.add(names.take(unknown))
            self._offsets = None
        return numbers

    def offsets(self, earliest: int, latest: int) -> Offsets:
        """A table that holds for this span, and for any hold that starts within it."""
        first, last = (earliest - _LOOK_AROUND) // _ERA, (latest + _LOOK_AROUND) // _ERA
        if self._offsets is None or first not in self._eras or last not in self._eras:
            self._eras = range(first, last + 1)
            starts, entries = [0], []
            for stored in self.names.texts.to_list():
                # A name that newer tzdata has dropped reads as the default, like any unknown one.
                name = zone_name(stored.decode()) or self._default
                entries += [entry for era in self._eras for entry in _changes(name, era)]
                starts.append(len(entries))
            since, offset = np.array(entries, np.int64).T.copy()
            self._offsets = Offsets(np.array(starts, np.int64), since, offset)
        return self._offsets


@cache
def _changes(name: str, era: int) -> list[tuple[int, int]]:
    """(since, offset) for the start of an era and each change in it. zoneinfo lists none."""
    zone = load_zone(name)

    def offset_at(second: int) -> int:
        offset = datetime.fromtimestamp(second, zone).utcoffset()
        return int(offset.total_seconds()) if offset else 0

    day = DAY // SECOND
    start = era * _ERA // SECOND
    found = [(start, offset_at(start))]
    for midnight in range(start, start + _ERA // SECOND, day):
        if (after := offset_at(midnight + day)) != found[-1][1]:
            seconds = range(midnight, midnight + day + 1)
            changed = bisect_left(seconds, True, key=lambda at: offset_at(at) != found[-1][1])
            found.append((seconds[changed], after))
    return [(since * SECOND, offset * SECOND) for since, offset in found]
