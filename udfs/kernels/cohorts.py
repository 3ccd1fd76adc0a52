"""Between single sends and cohorts: the sends that differ only in their user."""

import numpy as np

from udfs.kernels.compiler import int64, kernel
from udfs.kernels.hashing import mix
from udfs.kernels.layouts import (
    COHORT,
    DELIVER,
    FINISHED,
    IN_APP,
    NOBODY,
    SEND,
    UNDECIDED,
    Array,
)

_SHORTEST_SPAN_BITS = 20  # About a second.


@kernel
def group(keys: Array) -> tuple[Array, Array]:
    """An order that puts equal rows together, and where each group starts in it. Stable."""
    count, width = keys.shape
    mask = 1
    while mask < 2 * count:
        mask = 2 * mask + 1
    first_of = np.zeros(mask + 1, np.int32)  # A row number plus one.
    labels = np.empty(count, np.int32)
    starts = np.zeros(count + 2, np.int32)
    groups = 0
    for row in range(count):
        slot = 0
        for column in range(width):
            slot = (slot * 0x9E3779B1) ^ keys[row, column] ^ (slot >> 29)
        slot = mix(slot, width) & mask
        while first_of[slot]:
            same = True
            for column in range(width):
                same &= keys[row, column] == keys[first_of[slot] - 1, column]
            if same:
                break
            slot = (slot + 1) & mask
        if first_of[slot]:
            labels[row] = labels[first_of[slot] - 1]
        else:
            first_of[slot], labels[row] = row + 1, groups
            groups += 1
        starts[labels[row] + 2] += 1
    for label in range(groups):
        starts[label + 2] += starts[label + 1]
    order = np.empty(count, np.int32)
    for row in range(count):
        order[starts[labels[row] + 1]] = row
        starts[labels[row] + 1] += 1
    return order, starts[: groups + 1]


@kernel
def expand(cohorts: Array, owners: Array, users: Array, order: Array, events: Array) -> Array:
    """A send for each channel of each member, taking members in the given order."""
    count = 0
    for owner in owners:
        for channel in range(IN_APP + 1):
            count += cohorts[owner]["channels"] >> channel & 1
    sends = np.empty(count, SEND)
    count = 0
    for member in order:
        cohort = cohorts[owners[member]]
        for channel in range(IN_APP + 1):
            if cohort["channels"] >> channel & 1:
                send = sends[count]
                send["due"], send["expires"], send["at"] = cohort["due"], cohort["expires"], 0
                send["user"], send["event"], send["next"] = users[member], cohort["event"], NOBODY
                send["channel"], send["stage"], send["outcome"] = channel, cohort["stage"], 0
                send["opener"] = events[cohort["event"]]["identity"]
                count += 1
    return sends


@kernel
def by_wheel_bucket(sends: Array, now: int) -> tuple[Array, Array, Array]:
    """Pending sends, grouped by bucket: (their numbers, where groups start, the buckets).

    A bucket is named by its start. Buckets double in length with distance from now, and are
    aligned, so sends filed at different times meet in the same ones. Zero is "about now".
    """
    pending = np.empty(len(sends), np.int32)
    buckets = np.empty((len(sends), 1), np.int64)
    count = 0
    for i in range(len(sends)):
        if sends[i]["stage"] != FINISHED:
            due, bits = sends[i]["due"], _SHORTEST_SPAN_BITS
            near = due <= now or due >> bits == now >> bits
            while not near and due >> (bits + 1) != now >> (bits + 1):
                bits += 1
            pending[count], buckets[count, 0] = i, 0 if near else due >> bits << bits
            count += 1
    order, starts = group(buckets[:count])
    names = np.empty(len(starts) - 1, np.int64)
    for i in range(len(names)):
        names[i] = buckets[order[starts[i]], 0]
    for i in range(count):
        order[i] = pending[order[i]]
    return order, starts, names


@kernel
def contract(sends: Array, chosen: Array, event_count: int) -> tuple[Array, Array, Array, Array]:
    """The chosen sends as cohorts: (cohorts, byte offsets, their users, the events they use)."""
    keys = np.empty((len(chosen), 3), np.int64)
    renumbered = np.zeros(event_count, np.int32)
    for i in range(len(chosen)):
        send = sends[chosen[i]]
        keys[i, 0], keys[i, 1] = send["due"], send["expires"]
        keys[i, 2] = int64(send["event"]) * 256 + send["channel"] * 16 + send["stage"]
        renumbered[send["event"]] = 1
    used = np.empty(event_count, np.int32)
    count = 0
    for event in range(event_count):
        if renumbered[event]:
            used[count], renumbered[event] = event, count
            count += 1
    order, starts = group(keys)
    cohorts = np.zeros(len(starts) - 1, COHORT)
    for i in range(len(cohorts)):
        send, cohort = sends[chosen[order[starts[i]]]], cohorts[i]
        cohort["due"], cohort["expires"], cohort["stage"] = (
            send["due"],
            send["expires"],
            send["stage"],
        )
        cohort["event"], cohort["channels"] = renumbered[send["event"]], 1 << send["channel"]
    for i in range(len(order)):
        order[i] = sends[chosen[order[i]]]["user"]
    for i in range(len(starts)):
        starts[i] *= 4
    return cohorts, starts, order, used[:count]


@kernel
def by_outcome(sends: Array) -> tuple[Array, Array, Array, Array, Array]:
    """Outcomes, grouped where they differ only in their user.

    Returns a send for each group; where its users start; the users; where its events start;
    and the events.
    """
    decided = np.empty(len(sends), np.int32)
    keys = np.empty((len(sends), 5), np.int64)
    count = 0
    for i in range(len(sends)):
        send = sends[i]
        if send["outcome"] != UNDECIDED:
            others, at = 0, send["next"]
            while at != NOBODY:
                others, at = mix(others + 1, sends[at]["event"]), sends[at]["next"]
            delivered = send["outcome"] == DELIVER
            keys[count, 0], keys[count, 1] = send["at"], others
            keys[count, 2] = int64(send["event"]) * 256 + send["outcome"] * 4 + send["channel"]
            keys[count, 3], keys[count, 4] = send["opener"] * delivered, send["expires"] * delivered
            decided[count] = i
            count += 1
    order, starts = group(keys[:count])
    samples = np.empty(len(starts) - 1, SEND)
    event_starts = np.zeros(len(starts), np.int32)
    events = np.empty(len(sends), np.int32)
    count = 0
    for i in range(len(samples)):
        at = decided[order[starts[i]]]
        samples[i] = sends[at]
        while at != NOBODY:
            events[count], at = sends[at]["event"], sends[at]["next"]
            count += 1
        event_starts[i + 1] = count
    for i in range(len(order)):
        order[i] = sends[decided[order[i]]]["user"]
    return samples, starts, order, event_starts, events[:count]
