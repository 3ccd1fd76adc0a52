"""The fixed-size rows that kernels work on, and the codes inside them.

Rows marked "stored" are part of the state format: changing one needs a new format version.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from schemas.vocabulary import CHANNELS, LANES, REASONS

Array = NDArray[Any]


def _layout(**fields: str) -> np.dtype[np.void]:
    return np.dtype(list(fields.items()), align=True)


TRANSACTIONAL, SOCIAL, CAMPAIGN = range(len(LANES))
PUSH, EMAIL, SMS, IN_APP = range(len(CHANNELS))

UNDECIDED, DELIVER, FIRST_REASON = range(3)
(
    UNKNOWN_USER,
    DUPLICATE,
    CANCELLED,
    EXPIRED,
    WITHDRAWN,
    UNSUBSCRIBED,
    NO_CONSENT,
    OWN_ACTION,
    MUTED,
    PREFERENCE,
    NO_ADDRESS,
    NO_ALLOWED_TIME,
    FREQUENCY_CAP,
) = range(FIRST_REASON, FIRST_REASON + len(REASONS))

# A user's traits are one 64-bit word. These are the shifts of its parts; the first four
# are masks with a bit for each channel.
REACHABLE_AT, WITHDRAWN_AT, MARKETING_AT, OFF_AT = 0, 4, 8, 12
QUIET_START_AT, QUIET_END_AT, MINUTE_MASK = 16, 27, (1 << 11) - 1
EXISTS, IS_UNSUBSCRIBED = 1 << 38, 1 << 39
OPT_OUTS_ONLY = 1 << 40  # Add these opt-outs to the user, and change nothing else.
ZONE_AT = 48  # Numbered for each process, so left zero when stored.

NO_VERSION = -1
NOBODY = -1

# Stored. `order` breaks ties in replay. Tokens are sorted digests, one for each thing muted
# and each preference that differs from the user's `*` entry.
USER = _layout(time="i8", order="i8", version="i8", traits="i8")
USER_ID, USER_ZONE, USER_TOKENS = range(3)

MEMBERSHIP = _layout(time="i8", order="i8", add="i8")
MEMBER_AUDIENCE, MEMBER_USER = range(2)

# Its one text field is the user, or empty for everyone.
CANCELLATION = _layout(time="i8", type="i8", key="i8")

# Stored.
EVENT = _layout(
    time="i8",  # `at`, or `send_at` if later
    expires="i8",  # NEVER unless the event states it
    local="i8",  # NEVER unless the event has `send_local`
    type="i8",  # a digest, like the next seven
    key="i8",  # of type and id: what a cancellation names
    identity="i8",  # of type, id and `at`: what delivery ids derive from
    dedupe_low="i8",
    dedupe_high="i8",
    actor="i8",
    object="i8",
    topic="i8",
    sequence="i8",  # order of arrival in the shard
    grace_ends="i8",  # zero until it has had to wait for a user
    actor_index="i4",
    scheduled="i4",
)
EVENT_ID, EVENT_CONTENT, EVENT_ACTOR, EVENT_TO, EVENT_AUDIENCE, EVENT_EXCLUDE = range(6)

# Stages of a send. A placeholder has had its outcome and only keeps its bundle's identity.
ARRIVING, ALONE, BUNDLED, PLACEHOLDER, FINISHED = range(5)

# Stored: sends that differ only in their user.
COHORT = _layout(due="i8", expires="i8", event="i4", channels="u1", stage="u1")

# One event on its way to one user on one channel.
SEND = _layout(
    due="i8",
    expires="i8",
    at="i8",  # when it was decided
    opener="i8",  # identity of the event that opened its bundle
    user="i4",
    event="i4",
    next="i4",  # the next send that shares this outcome, or NOBODY
    channel="u1",
    stage="u1",
    outcome="u1",  # set on the first send of an outcome only
)

# Stored.
CLAIM = _layout(low="i8", high="i8", time="i8")
CANCELLED_FOR = _layout(key="i8", user="i8", time="i8")
COUNTED_COHORT = _layout(second="i8", type="i8", channel="i8")

# A delivery that counts towards caps. `previous` chains a user's deliveries, counting from one.
COUNTED = _layout(second="u4", previous="i4", type="u2", channel="u1")

# What a user was before a change, for decisions that fall earlier in the same stretch of history.
EARLIER = _layout(until="i8", traits="i8", user="i4", tokens="i4")

TYPE_RULES = _layout(
    digest="i8",
    bundle="i8",
    ttl="i8",
    first_cap="i4",
    cap_count="i4",
    lane="u1",
    channels="u1",
    critical="u1",
)
CAP_RULE = _layout(limit="i8", seconds="i8", whole_lane="i8")

NO_COLUMNS = np.dtype(np.int8)
