"""What may go to whom: the checks made when an event arrives and again when it is due."""

import numpy as np

from udfs.kernels.compiler import helper, int64
from udfs.kernels.layouts import (
    CAMPAIGN,
    CANCELLED,
    EXISTS,
    EXPIRED,
    IN_APP,
    IS_UNSUBSCRIBED,
    MARKETING_AT,
    MUTED,
    NO_ADDRESS,
    NO_CONSENT,
    OFF_AT,
    OWN_ACTION,
    PREFERENCE,
    REACHABLE_AT,
    SOCIAL,
    TRANSACTIONAL,
    UNDECIDED,
    UNKNOWN_USER,
    UNSUBSCRIBED,
    WITHDRAWN,
    WITHDRAWN_AT,
    Array,
)
from udfs.kernels.profiles import has_token


@helper
def refusal(
    send: np.void,
    event: np.void,
    rules: np.void,
    traits: int,
    tokens: Array,
    tokens_at: int,
    cancelled: bool,
    now: int,
) -> int:
    """The first reason not to send, or UNDECIDED."""
    lane, channel = rules["lane"], int64(send["channel"])
    if cancelled:
        return CANCELLED
    if now > send["expires"]:
        return EXPIRED
    if not traits & EXISTS:
        return UNKNOWN_USER
    if traits >> (WITHDRAWN_AT + channel) & 1:
        return WITHDRAWN
    if lane != TRANSACTIONAL:
        if traits & IS_UNSUBSCRIBED:
            return UNSUBSCRIBED
        if lane == CAMPAIGN and channel != IN_APP and not traits >> (MARKETING_AT + channel) & 1:
            return NO_CONSENT
        if lane == SOCIAL and event["actor_index"] == send["user"]:
            return OWN_ACTION
        for subject in (event["actor"], event["object"], event["topic"]):
            if has_token(tokens, tokens_at, subject):
                return MUTED
    if not rules["critical"]:
        off_by_default = traits >> (OFF_AT + channel) & 1 != 0
        if off_by_default != has_token(tokens, tokens_at, rules["digest"] ^ channel):
            return PREFERENCE
    if not traits >> (REACHABLE_AT + channel) & 1:
        return NO_ADDRESS
    return UNDECIDED
