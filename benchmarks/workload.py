"""Generated input. Each record is a Kafka key and value."""

import random
import time
from collections.abc import Iterator

import msgspec

from schemas.vocabulary import EVERYONE
from tocsin.sample import make_user, user_id

CONFIG = """
[types.receipt]
lane = "transactional"
channels = ["in_app"]

[types.notice]
lane = "transactional"
channels = ["push", "email"]

[types.sale]
lane = "campaign"
channels = ["email"]

[types.comment_reply]
lane = "social"
channels = ["push", "in_app"]
bundle = "1s"
caps = [{ limit = 10, per = "1h" }]
"""
AUDIENCE = "customers"
FILLER = b'{"id": "filler", "audience": "filler", "user": "filler"}'
"""A user or a membership that no event is for."""

_PROFILES = 50_000
_STAND_IN = 10**12

Records = Iterator[tuple[bytes, bytes]]


def users(count: int, seed: int, first: int = 0) -> Records:
    """Each takes one of many random profiles: making every user anew would take minutes."""
    rng = random.Random(seed)
    profiles = [msgspec.json.encode(make_user(_STAND_IN, rng, count)) for _ in range(_PROFILES)]
    stand_in = str(_STAND_IN).encode()
    for number in range(first, first + count):
        yield user_id(number).encode(), rng.choice(profiles).replace(stand_in, b"%d" % number)


def members(count: int) -> Records:
    for user in map(user_id, range(count)):
        record = msgspec.json.encode({"audience": AUDIENCE, "user": user})
        yield record, record


def sale(number: int) -> Records:
    event = {"id": f"sale-{number}", "type": "sale", "at": time.time(), "audience": AUDIENCE}
    yield b"sale", msgspec.json.encode(event | {"data": {"discount": 20}})


def receipts(count: int, population: int, during_notice: bool) -> Records:
    """Each is made when it is asked for, so its `at` is when it was sent."""
    name = time.time_ns()
    if during_notice:
        event = {"id": name, "type": "notice", "at": time.time(), "audience": EVERYONE}
        yield b"notice", msgspec.json.encode(event)
    for number in range(count):
        to = user_id(number * population // count)
        event = {"id": name + number, "type": "receipt", "at": time.time(), "to": to}
        yield to.encode(), msgspec.json.encode(event)


def replies(count: int, population: int, seed: int) -> Records:
    """A third of them follow one to the same user and post, and one in fifty is a retry."""
    rng = random.Random(seed)
    to = post = record = None
    for number in range(count):
        if record is None or rng.random() >= 0.02:
            if to is None or rng.random() >= 1 / 3:
                to, post = user_id(rng.randrange(population)), f"post-{rng.randrange(10**9)}"
            actor = user_id(rng.randrange(population))
            event = {"id": f"reply-{seed}-{number}", "type": "comment_reply", "at": time.time()}
            details = {"to": to, "actor": actor, "object": post, "data": {"text": "Nice one!"}}
            record = msgspec.json.encode(event | details)
        yield str(to).encode(), record
