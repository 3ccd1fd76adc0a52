"""Local time: when a recipient's clock next allows a send."""

from typing import NamedTuple

from schemas.times import DAY, MINUTE, NEVER
from udfs.kernels.compiler import helper
from udfs.kernels.layouts import Array


class Offsets(NamedTuple):
    """Zone z has the UTC offset `offset[i]` from `since[i]` on, for i from `first[z]`."""

    first: Array
    since: Array
    offset: Array


@helper
def _offset_at(zones: Offsets, zone: int, time: int) -> tuple[int, int]:
    """The zone's offset at this time, and when it next changes."""
    low, high = zones.first[zone], zones.first[zone + 1]
    end = high
    while high - low > 1:
        middle = (low + high) >> 1
        if zones.since[middle] <= time:
            low = middle
        else:
            high = middle
    return zones.offset[low], zones.since[high] if high < end else NEVER


@helper
def _within(clock: int, start: int, end: int) -> bool:
    return start <= clock < end if start <= end else clock >= start or clock < end


@helper
def _is_allowed(clock: int, quiet: tuple[int, int], closed: tuple[int, int]) -> bool:
    minute = clock // MINUTE
    return not (_within(minute, quiet[0], quiet[1]) or _within(minute, closed[0], closed[1]))


@helper
def first_allowed(
    zones: Offsets, zone: int, time: int, quiet: tuple[int, int], closed: tuple[int, int]
) -> int:
    """The first instant from `time` on that is outside both daily spans, or NEVER."""
    if quiet[0] == quiet[1] and closed[0] == closed[1]:
        return time
    while True:
        offset, changes = _offset_at(zones, zone, time)
        clock = (time + offset) % DAY
        if _is_allowed(clock, quiet, closed):
            return time
        wait = NEVER
        for end in (quiet[1] * MINUTE, closed[1] * MINUTE):
            if _is_allowed(end, quiet, closed):
                wait = min(wait, (end - clock) % DAY)
        if wait == NEVER:
            return NEVER
        if time + wait < changes:
            return time + wait
        time = changes


@helper
def first_reading(zones: Offsets, zone: int, reading: int) -> int:
    """The first instant at which the zone's clock reads this or later."""
    time = reading - DAY
    while True:
        offset, changes = _offset_at(zones, zone, time)
        if reading - offset < changes:
            return max(time, reading - offset)
        time = changes
