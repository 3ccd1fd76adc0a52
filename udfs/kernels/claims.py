"""Claims: "this user has seen this dedupe key since this time"."""

import numpy as np

from udfs.kernels import pairs
from udfs.kernels.compiler import kernel
from udfs.kernels.layouts import CLAIM, Array


@kernel
def make(events: Array, times: Array, owners: Array, users: Array) -> Array:
    claims = np.empty(len(users), CLAIM)
    for i in range(len(users)):
        claims[i]["low"] = events[owners[i]]["dedupe_low"]
        claims[i]["high"] = events[owners[i]]["dedupe_high"] ^ users[i]
        claims[i]["time"] = times[owners[i]]
    return claims


@kernel
def drop_repeats(seen: Array, claims: Array, fresh: Array, window: int, remember: bool) -> None:
    """Clears `fresh` for each claim that `seen` holds, or, if `remember`, an earlier one made."""
    for i in range(len(claims)):
        if fresh[i]:
            low, high, time = claims[i]["low"], claims[i]["high"], claims[i]["time"]
            slot = pairs.locate(seen, low, high)
            if seen[slot, pairs.TIME] > time - window:
                fresh[i] = False
            elif remember:
                pairs.put(seen, slot, low, high, time, time)
