"""Users' columns: what the rules need to know of each."""

from typing import NamedTuple

import numpy as np

from udfs.kernels.compiler import helper, int64, kernel
from udfs.kernels.layouts import (
    EARLIER,
    EXISTS,
    NOBODY,
    OPT_OUTS_ONLY,
    USER,
    USER_TOKENS,
    USER_ZONE,
    ZONE_AT,
    Array,
)
from udfs.kernels.texts import copy


class Profiles(NamedTuple):
    traits: Array
    tokens_at: Array
    tokens: Array  # Lists, each behind its length. The one at zero is empty.
    earlier: Array  # Sorted by user, then time.


@helper
def profile_at(profiles: Profiles, user: int, time: int) -> tuple[int, int]:
    """A user's traits, and the place of their tokens, as they were at this time."""
    earlier = profiles.earlier
    low, high = 0, len(earlier)
    while low < high:
        middle = (low + high) >> 1
        entry = earlier[middle]
        if entry["user"] < user or (entry["user"] == user and entry["until"] <= time):
            low = middle + 1
        else:
            high = middle
    if low < len(earlier) and earlier[low]["user"] == user:
        return earlier[low]["traits"], earlier[low]["tokens"]
    return profiles.traits[user], profiles.tokens_at[user]


@helper
def has_token(tokens: Array, at: int, token: int) -> bool:
    low, high = at + 1, at + 1 + tokens[at]
    while low < high:
        middle = (low + high) >> 1
        if tokens[middle] == token:
            return True
        if tokens[middle] < token:
            low = middle + 1
        else:
            high = middle
    return False


@kernel
def exist(profiles: Profiles, times: Array, owners: Array, users: Array) -> Array:
    found = np.empty(len(users), np.bool_)
    for i in range(len(users)):
        found[i] = profile_at(profiles, users[i], times[owners[i]])[0] & EXISTS != 0
    return found


@kernel
def apply_changes(
    profiles: Profiles,
    versions: Array,
    tokens_used: int,
    changes: Array,
    users: Array,
    zones: Array,
    token_offsets: Array,
    tokens: Array,
    by_version: bool,
) -> tuple[Array, int]:
    """Applies changes in order. Returns what each replaced, and the new use of the token heap."""
    replaced = np.empty(len(changes), EARLIER)
    for i in range(len(changes)):
        change, user, before = changes[i], users[i], replaced[i]
        before["until"], before["user"] = change["time"], user
        before["traits"], before["tokens"] = profiles.traits[user], profiles.tokens_at[user]
        if by_version and 0 <= change["version"] < versions[user]:
            continue
        if change["traits"] & OPT_OUTS_ONLY:
            profiles.traits[user] |= change["traits"] ^ OPT_OUTS_ONLY
            versions[user] = max(versions[user], change["version"])
            continue
        versions[user] = max(change["version"], 0)
        profiles.traits[user] = change["traits"] | int64(zones[i]) << ZONE_AT
        start, stop = token_offsets[i] // 8, token_offsets[i + 1] // 8
        profiles.tokens_at[user] = tokens_used if stop > start else 0
        if stop > start:
            profiles.tokens[tokens_used] = stop - start
            tokens_used = copy(tokens, start, stop, profiles.tokens, tokens_used + 1)
    return replaced, tokens_used


@kernel
def snapshot(
    profiles: Profiles,
    versions: Array,
    ids: tuple[Array, Array],
    zone_names: tuple[Array, Array],
    token_bytes: Array,
    first: int,
    stop: int,
) -> tuple[Array, Array, Array]:
    """A range of users as the table of changes that would create them."""
    rows = np.zeros(stop - first, USER)
    offsets = np.zeros(3 * len(rows) + 1, np.int32)
    size = ids[0][stop] - ids[0][first]
    for user in range(first, stop):
        zone = profiles.traits[user] >> ZONE_AT
        size += zone_names[0][zone + 1] - zone_names[0][zone]
        size += 8 * profiles.tokens[profiles.tokens_at[user]]
    heap = np.empty(size, np.uint8)
    for i in range(len(rows)):
        user = first + i
        rows[i]["version"] = versions[user]
        rows[i]["traits"] = profiles.traits[user] & ((1 << ZONE_AT) - 1)
        zone, at = profiles.traits[user] >> ZONE_AT, profiles.tokens_at[user]
        end = copy(ids[1], ids[0][user], ids[0][user + 1], heap, offsets[3 * i])
        offsets[3 * i + 1] = end
        end = copy(zone_names[1], zone_names[0][zone], zone_names[0][zone + 1], heap, end)
        offsets[3 * i + 2] = end
        end = copy(token_bytes, 8 * (at + 1), 8 * (at + 1 + profiles.tokens[at]), heap, end)
        offsets[3 * i + 3] = end
    return rows, offsets, heap


@kernel
def unite(
    users: Array,
    usable: Array,
    picks: Array,
    owners: Array,
    kinds: Array,
    parts: Array,
    offsets: Array,
    odd: Array,
) -> None:
    """Adds to each user the partial users that are theirs, and picks the strings that those bring.

    In `picks`, the strings of `parts` are numbered after the users' ids.
    """
    for i in range(len(owners)):
        user, part = owners[i], kinds[i]
        users[user]["traits"] |= parts[part]["traits"]
        users[user]["time"] = max(users[user]["time"], parts[part]["time"])
        usable[user] &= not odd[part]
        for field in (USER_ZONE, USER_TOKENS):
            string = 3 * part + field
            if offsets[string + 1] > offsets[string]:
                usable[user] &= picks[user, field] == NOBODY  # Two lists would need merging.
                picks[user, field] = len(users) + string
