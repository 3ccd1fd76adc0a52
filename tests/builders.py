"""Short ways to write a config, a user and an event."""

from schemas.config import parse_config
from schemas.times import SECOND

NOON = 1_772_452_800  # 2026-03-02T12:00:00Z
HOURS, DAYS = 3600, 86_400

TYPES = """
[types.mention]
lane = "social"
channels = ["push"]
[types.reply]
lane = "social"
channels = ["push", "in_app"]
bundle = "60s"
[types.reset]
lane = "transactional"
channels = ["email"]
[types.sale]
lane = "campaign"
channels = ["email"]
"""


def config(settings="shards = 4", types=TYPES):
    return parse_config(f"{settings}\n{types}")


def user(id, **fields):
    addresses = {"email": "a@example.com", "devices": [{"provider": "fcm", "token": "t"}]}
    return {"id": id, "marketing": ["email"], **addresses, **fields}


def event(id, type="mention", at=NOON, **fields):
    return {"id": id, "type": type, "at": at, **fields}


def after(seconds):
    """A time for the live clock."""
    return (NOON + seconds) * SECOND


def outcomes(rows):
    return sorted((row["user"], *row["events"], row.get("reason", "deliver")) for row in rows)
