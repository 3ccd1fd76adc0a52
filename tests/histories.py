"""Seeded random histories: few users, few objects and coarse times, so that rules collide."""

import random
from datetime import UTC, datetime

from schemas.config import parse_config
from schemas.vocabulary import CHANNELS

CONFIG = """
shards = 2
default_timezone = "Europe/Berlin"
release_spread = "{spread}"
[lanes.social]
caps = [{{ limit = 5, per = "6h" }}]
[types.reply]
lane = "social"
channels = ["push", "email", "in_app"]
bundle = "30m"
ttl = "9h"
caps = [{{ limit = 2, per = "1h" }}, {{ limit = 4, per = "24h" }}]
[types.mention]
lane = "social"
channels = ["push", "in_app"]
[types.receipt]
lane = "transactional"
channels = ["email"]
bundle = "15m"
[types.reset]
lane = "transactional"
channels = ["email", "sms"]
critical = true
[types.sale]
lane = "campaign"
channels = ["email", "sms", "in_app"]
"""
TYPES = ["reply"] * 5 + ["mention", "mention", "receipt", "reset", "sale", "sale"]
ZONES = ["America/New_York", "Australia/Lord_Howe", "Asia/Kathmandu", "Europe/London"]
# Each is a day before clocks change in one of those zones.
STARTS = [datetime(2026, *day, tzinfo=UTC) for day in ((3, 7), (4, 3), (10, 3), (10, 24), (10, 31))]


def config(spread="0s"):
    return parse_config(CONFIG.format(spread=spread))


class History:
    def __init__(self, seed, people=12, events=150):
        self.rng = rng = random.Random(seed)
        self.start = int(rng.choice(STARTS).timestamp())
        self.ids = [f"u{number}" for number in range(people)]
        self.users = [self.user(id) for id in self.ids[1:]]
        self.users += [
            self.user(rng.choice(self.ids)) | {"at": self.time()} for _ in range(2 * people)
        ]
        self.audiences = [self.membership() for _ in range(2 * people)]
        self.audiences += [
            self.membership() | {"at": self.time(), "op": rng.choice(["add", "remove"])}
            for _ in range(2 * people)
        ]
        self.events = [self.event(number) for number in range(events)]
        self.events += [self.cancellation(event) for event in rng.sample(self.events, events // 6)]
        self.events += rng.sample(self.events, events // 20)
        rng.shuffle(self.events)

    def time(self):
        day = self.rng.choice([0, 0, 0, 0, 1, 1, 7, 8, 31])
        return self.start + day * 86_400 + self.rng.randrange(96) * 900 + self.rng.choice([0, 0, 1])

    def clock(self):
        return f"{self.rng.choice([0, 1, 2, 2, 8, 9, 21, 22]):02}:{self.rng.choice([0, 15, 30]):02}"

    def some(self, chances):
        """Each optional field, with its chance of being there."""
        return {
            name: value for name, (chance, value) in chances.items() if self.rng.random() < chance
        }

    def user(self, id):
        rng = self.rng
        choices = {
            rng.choice(["*", *TYPES]): {rng.choice(CHANNELS): rng.random() < 0.4} for _ in range(4)
        }
        return {"id": id} | self.some(
            {
                "deleted": (0.08, True),
                "timezone": (0.8, rng.choice(ZONES)),
                "quiet_hours": (0.7, {"start": self.clock(), "end": self.clock()}),
                "email": (0.9, "a@example.com"),
                "phone": (0.9, "+12025550100"),
                "devices": (0.9, [{"provider": "fcm", "token": "t"}]),
                "withdrawn": (0.1, [rng.choice(CHANNELS)]),
                "unsubscribed": (0.08, True),
                "marketing": (0.9, rng.sample(CHANNELS, 3)),
                "preferences": (0.4, choices),
                "muted": (
                    0.3,
                    {rng.choice(["actor", "object", "topic"]): ["a", rng.choice(self.ids)]},
                ),
            }
        )

    def membership(self):
        return {"audience": self.rng.choice("xyz"), "user": self.rng.choice([*self.ids, "ghost"])}

    def event(self, number):
        rng, at = self.rng, self.time()
        day = datetime.fromtimestamp(at + rng.randrange(-1, 3) * 86_400, UTC).date()
        named = {"to": rng.choices([*self.ids, "ghost"], k=rng.choice([1, 1, 4]))}
        target = named if rng.random() < 0.7 else {"audience": rng.choice(["all", "x", "y"])}
        return {"id": f"e{number}", "type": rng.choice(TYPES), "at": at, **target} | self.some(
            {
                "exclude": (0.15, rng.choice(["z", "z", "z", "all"])),
                "actor": (0.5, rng.choice(self.ids)),
                "object": (0.7, rng.choice("ab")),
                "topic": (0.2, rng.choice("ab")),
                "dedupe_key": (0.25, rng.choice("pq")),
                "send_at": (0.1, self.time()),
                "send_local": (0.1, f"{day}T{self.clock()}"),
                "expires_at": (0.1, at + rng.randrange(-2, 40) * 900),
            }
        )

    def cancellation(self, event):
        record = {"cancels": event["id"], "type": event["type"]}
        record["at"] = event["at"] + self.rng.randrange(-2, 6) * 900
        if "audience" in event and self.rng.random() < 0.5:
            return record | {"audience": event["audience"]}
        return record | {"to": self.rng.sample(event.get("to", self.ids), 1)}
