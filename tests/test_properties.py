"""Seeded random histories, checked against a plain model and against each other."""

import random
from collections import Counter

import histories
import pytest
from drivers import LiveLane, comparable, replay
from histories import History
from model import Model

from schemas.times import DAY, SECOND
from schemas.vocabulary import LANES, REASONS
from udfs.shard import Tuning

CRAMPED = Tuning(slice_size=3, wide=3, fingerprint_bits=2)
"""Takes the paths of huge sends and of false positives, with a dozen users."""


@pytest.mark.parametrize("seed", range(40))
def test_replay_agrees_with_the_model(seed):
    history, config = History(seed), histories.config()
    records = history.users, history.events, history.audiences
    expected = comparable(Model(config).play(*records))
    assert comparable(replay(config, *records)) == expected
    assert comparable(replay(config, *records, tuning=CRAMPED, stretch_bytes=1000)) == expected


def test_the_histories_reach_every_outcome():
    history = History(0, events=600)
    rows = Model(histories.config()).play(history.users, history.events, history.audiences)
    assert {row.get("reason") for row in rows} == {None, *REASONS}


@pytest.mark.parametrize("seed", range(8))
def test_rows_depend_on_neither_line_order_nor_shard_count(seed):
    history, config = History(seed), histories.config(spread="10m")
    # The same id and time, told apart only by what else they say.
    history.events += [event | {"object": "c"} for event in history.events[:20]]
    first = replay(config, history.users, history.events, history.audiences)
    history.rng.shuffle(history.events)
    other = type(config)(
        **{f: getattr(config, f) for f in config.__struct_fields__} | {"shards": 5}
    )
    second = replay(other, history.users, history.events, history.audiences, CRAMPED, 2000)
    assert Counter(map(str, first)) == Counter(map(str, second))


def play_live(history, lane, tuning, interrupt):
    """Feeds a history in time order. Timers fire late and in part, as on a busy machine."""
    rng = random.Random(history.start)
    job = LiveLane(histories.config(spread="10m"), lane, history.start * SECOND, tuning)
    sources = {"users": history.users, "audiences": history.audiences, "events": history.events}
    timeline = [
        (record.get("at", 0), source, record) for source in sources for record in sources[source]
    ]
    for at, source, record in sorted(timeline, key=lambda entry: entry[0]):
        for _ in range(rng.choice([0, 1, 3, 30])):
            if not job.step(at * SECOND):
                break
            interrupt(job)
        job.now = max(job.now, at * SECOND)
        job.send(source, record)
        interrupt(job)
    while job.step():
        interrupt(job)
    return job


@pytest.mark.parametrize("seed", range(18))
def test_a_shard_rebuilt_at_random_points_decides_as_one_that_never_stopped(seed):
    history, rng = History(seed), random.Random(seed)
    lane, tuning = [*LANES, *["social"] * 3][seed % 6], CRAMPED if seed % 4 else Tuning()
    restores = []

    def sometimes_restore(job):
        if rng.random() < 0.15:
            restores.append(job.restore())

    steady = play_live(history, lane, tuning, lambda job: None)
    interrupted = play_live(history, lane, tuning, sometimes_restore)
    assert len(restores) > 10
    assert len(steady.rows()) > 20
    assert Counter(map(str, interrupted.rows())) == Counter(map(str, steady.rows()))
    for channel in ("push", "email", "sms", "in_app"):
        assert messages(interrupted, channel) == messages(steady, channel)


def messages(job, channel):
    return Counter(
        str(record | {"users": user})
        for record in job.deliveries(channel)
        for user in record["users"]
    )


@pytest.mark.parametrize("seed", range(6))
def test_live_gives_each_send_one_outcome_and_then_forgets_it(seed):
    history, config = History(seed), histories.config()
    named = {e["id"]: e for e in history.events if "to" in e and "id" in e and "exclude" not in e}
    history.events = [*named.values(), *(e for e in history.events if "cancels" in e)]
    job = play_live(history, "social", CRAMPED, lambda job: None)

    assert Counter(
        (r["user"], r["channel"], id) for r in job.rows() for id in r["events"]
    ) == Counter(
        (user, channel, event["id"])
        for event in named.values()
        if config.types[event["type"]].lane == "social"
        for user in set(event["to"])
        for channel in config.types[event["type"]].channels
    )
    assert job.now < history.start * SECOND + 100 * DAY
    kept = {
        key.split()[0] for store in job.stores.values() for key in (*store.pages, *store.queues)
    }
    assert kept == {"users", "format", "manifest", "catch-up"}
