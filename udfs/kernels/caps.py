"""Sliding frequency caps over each user's chain of counted deliveries."""

from typing import NamedTuple

import numpy as np

from schemas.times import SECOND
from udfs.kernels.compiler import helper, kernel
from udfs.kernels.layouts import DELIVER, IN_APP, Array


class Counted(NamedTuple):
    latest: Array  # For each user, the entry that begins the chain, or zero.
    entries: Array
    used: Array  # One number: the last entry in use.


@helper
def is_reached(
    counted: Counted, cap: np.void, user: int, kind: int, channel: int, now: int
) -> bool:
    since = now // SECOND - cap["seconds"]
    left = cap["limit"]
    at = counted.latest[user]
    while left and at and counted.entries[at]["second"] > since:
        entry = counted.entries[at]
        left -= entry["channel"] == channel and (cap["whole_lane"] != 0 or entry["type"] == kind)
        at = entry["previous"]
    return bool(left == 0)


@helper
def count(counted: Counted, user: int, kind: int, channel: int, second: int) -> None:
    counted.used[0] += 1
    entry = counted.entries[counted.used[0]]
    entry["second"], entry["type"], entry["channel"] = second, kind, channel
    entry["previous"] = counted.latest[user]
    counted.latest[user] = counted.used[0]


@kernel
def recount(counted: Counted, cohorts: Array, kinds: Array, offsets: Array, users: Array) -> None:
    for i in range(len(cohorts)):
        for at in range(offsets[i] // 4, offsets[i + 1] // 4):
            count(counted, users[at], kinds[i], cohorts[i]["channel"], cohorts[i]["second"])


@kernel
def counted_sends(sends: Array, kinds: Array, types: Array) -> tuple[Array, Array]:
    """The (second, type, channel) and the user of each delivery that counts towards a cap."""
    keys = np.empty((len(sends), 3), np.int64)
    users = np.empty(len(sends), np.int32)
    found = 0
    for send in sends:
        rules = types[kinds[send["event"]]]
        if send["outcome"] == DELIVER and send["channel"] != IN_APP and rules["cap_count"]:
            keys[found, 0], keys[found, 1] = send["at"] // SECOND, rules["digest"]
            keys[found, 2], users[found] = send["channel"], send["user"]
            found += 1
    return keys[:found], users[:found]
