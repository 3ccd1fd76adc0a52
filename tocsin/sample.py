"""Generated users and history, with something for every rule to decide."""

import random
import shutil
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec

from schemas.errors import TocsinError

SAMPLE_CONFIG = Path(__file__).with_name("sample.toml")
ZONES = (
    "America/Los_Angeles",
    "America/Chicago",
    "America/New_York",
    "America/Sao_Paulo",
    "Europe/London",
    "Europe/Berlin",
    "Africa/Lagos",
    "Europe/Moscow",
    "Asia/Kolkata",
    "Asia/Jakarta",
    "Asia/Shanghai",
    "Asia/Tokyo",
    "Australia/Sydney",
)

_QUIET_HOURS = (("22:00", "08:00"), ("23:00", "07:00"), ("00:30", "06:30"))
_START = datetime(2026, 3, 7, tzinfo=UTC)  # The next night, most of the US changes its clocks.
_DAYS = 3
_CREATORS = 20

Record = dict[str, Any]


def user_id(number: int) -> str:
    return f"user-{number}"


def make_user(number: int, rng: random.Random, population: int) -> Record:
    chance = rng.random
    user: Record = {"id": user_id(number), "timezone": rng.choice(ZONES)}
    if chance() < 0.95:
        user["email"] = f"user-{number}@example.com"
    if chance() < 0.7:
        user["phone"] = f"+1202555{100 + number % 100:04}"
    if chance() < 0.9:
        user["devices"] = [{"provider": rng.choice(("apns", "fcm")), "token": f"token-{number}"}]
    user["marketing"] = [channel for channel in ("push", "email", "sms") if chance() < 0.8]
    if chance() < 0.5:
        start, end = ("08:00", "21:00") if chance() < 0.02 else rng.choice(_QUIET_HOURS)
        user["quiet_hours"] = {"start": start, "end": end}
    if chance() < 0.03:
        user["unsubscribed"] = True
    if chance() < 0.02:
        user["withdrawn"] = [rng.choice(("push", "email", "sms"))]
    if chance() < 0.15:
        kind = rng.choice(("*", "sale", "comment_reply"))
        user["preferences"] = {kind: {rng.choice(("push", "email", "sms")): False}}
    if chance() < 0.05:
        actors = (rng.randrange(_CREATORS), rng.randrange(population))
        user["muted"] = {"actor": [user_id(actor) for actor in actors]}
    return user


def write_sample(folder: Path, population: int, seed: int) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise TocsinError(f"{folder} is not empty; choose a new folder")
    folder.mkdir(parents=True, exist_ok=True)
    rng = random.Random(seed)
    shutil.copyfile(SAMPLE_CONFIG, folder / "tocsin.toml")
    for name, records in (("users", _users(rng, population)), ("events", _events(rng, population))):
        with (folder / f"{name}.jsonl").open("wb") as lines:
            lines.writelines(msgspec.json.encode(record) + b"\n" for record in records)
    with (folder / "audiences.csv").open("w", encoding="utf-8") as lines:
        lines.write("audience,user\n")
        for creator in range(_CREATORS):
            for follower in rng.sample(range(population), population // (2 * creator + 2)):
                lines.write(f"followers:{user_id(creator)},{user_id(follower)}\n")


def _moment(rng: random.Random) -> datetime:
    return _START + timedelta(seconds=rng.randrange(_DAYS * 86_400))


def _users(rng: random.Random, population: int) -> Iterator[Record]:
    for number in range(population):
        yield (user := make_user(number, rng, population))
        if rng.random() < 0.02:
            change = rng.choice(("unsubscribed", "deleted"))
            yield {**user, change: True, "at": _moment(rng)}


def _events(rng: random.Random, population: int) -> Iterator[Record]:
    for post in range(population):
        yield from _replies(rng, post, population)
    for number in range(population // 5):
        kind = "password_reset" if rng.random() < 0.2 else "receipt"
        to = user_id(rng.randrange(population))
        event = {"id": f"{kind}-{number}", "type": kind, "at": _moment(rng), "to": to}
        yield from [event] * (2 if rng.random() < 0.1 else 1)  # Its producer retried.
    for creator in map(user_id, range(_CREATORS)):
        event = {"id": f"live-{creator}", "type": "went_live", "at": _moment(rng)}
        yield event | {"audience": f"followers:{creator}", "actor": creator}
    for number in range(4):  # One more than the campaign lane allows in a day.
        event = {"id": f"sale-{number}", "type": "sale", "at": _START, "audience": "all"}
        yield event | {"send_local": f"2026-03-08T{9 + 3 * number:02}:00"}


def _replies(rng: random.Random, post: int, population: int) -> Iterator[Record]:
    author, at = user_id(rng.randrange(population)), _moment(rng)
    for number in range(min(int(rng.paretovariate(1.1)), 200)):
        at += timedelta(seconds=round(rng.expovariate(1 / 30)))
        actor = author if rng.random() < 0.05 else user_id(rng.randrange(population))
        reply = {"type": "comment_reply", "at": at, "to": author}
        name = f"reply-{post}-{number}"
        yield reply | {"id": name, "actor": actor, "object": f"post-{post}"}
        if rng.random() < 0.03:  # Deleted at once.
            yield reply | {"cancels": name, "at": at + timedelta(seconds=5)}
