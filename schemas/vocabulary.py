"""The public names of lanes, channels and reasons. Positions are stored: only append."""

from typing import Literal, get_args

Lane = Literal["transactional", "social", "campaign"]
Channel = Literal["push", "email", "sms", "in_app"]
Reason = Literal[
    "unknown_user",
    "duplicate",
    "cancelled",
    "expired",
    "withdrawn",
    "unsubscribed",
    "no_consent",
    "own_action",
    "muted",
    "preference",
    "no_address",
    "no_allowed_time",
    "frequency_cap",
]

LANES: tuple[Lane, ...] = get_args(Lane)
CHANNELS: tuple[Channel, ...] = get_args(Channel)
REASONS: tuple[Reason, ...] = get_args(Reason)

EVERYONE = "all"
"""The audience of every user who is not deleted."""
