from collections import Counter

from builders import DAYS, NOON, config, event, user
from drivers import replay

QUIET = {"start": "11:00", "end": "13:00"}
USERS = [user(number, quiet_hours=QUIET, phone="1", marketing=["sms"]) for number in range(1000)]


def releases(*events, settings="shards = 4", **more):
    return [
        (r["user"], r["at"][11:19], r["outcome"])
        for r in replay(config(settings, **more), USERS, events)
    ]


def test_held_sends_leave_in_ten_slots_that_are_the_same_each_day():
    released = Counter(
        releases(event("a", audience="all"), event("b", at=NOON + DAYS, audience="all"))
    )
    assert set(released.values()) == {2}
    slots = Counter(at for _, at, _ in released)
    assert sorted(slots) == [f"13:0{minute}:00" for minute in range(10)]
    assert min(slots.values()) > 60


def test_no_slot_is_a_time_that_is_not_allowed():
    types = '[types.sale]\nlane = "campaign"\nchannels = ["sms"]'
    settings = '[channels.sms]\ncampaign_hours = { start = "09:00", end = "13:03" }'
    released = releases(event("a", "sale", audience="all"), settings=settings, types=types)
    assert {at for _, at, _ in released} == {"13:00:00", "13:01:00", "13:02:00"}


def test_the_spread_lets_nothing_expire():
    released = releases(event("a", audience="all", expires_at=NOON + 3600 + 120))
    assert {outcome for *_, outcome in released} == {"deliver"}


def test_a_send_that_was_not_held_is_not_spread():
    assert {
        at for _, at, _ in releases(event("a", audience="all", send_local="2026-03-02T15:00"))
    } == {"15:00:00"}
