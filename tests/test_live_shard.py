"""What only the live job does, on a clock that the test moves."""

from collections import Counter

import pytest
from builders import DAYS, HOURS, NOON, TYPES, after, config, event, outcomes, user
from drivers import LiveLane

from schemas.errors import TocsinError
from schemas.times import MILLISECOND
from udfs.shard import Tuning
from udfs.turns import TURN, Turns


def lane(*users, **options):
    job = LiveLane(config(), "social", after(0), **options)
    job.send("users", *users)
    return job


def test_nothing_is_decided_until_every_marker_has_come():
    job = lane(user("ana"), caught_up=False)
    job.send("events", event("named", to="ana"), event("post", audience="fans"))
    job.mark(0, of=2)
    job.mark(0, of=2)
    job.run_until(after(600))
    assert job.rows() == []

    job.send("users", user("ana", unsubscribed=True))
    job.send("audiences", {"audience": "fans", "user": "ana"})
    job.mark(1, of=2)
    job.run_until(after(601))
    assert outcomes(job.rows()) == [
        ("ana", "named", "unsubscribed"),
        ("ana", "post", "unsubscribed"),
    ]


def test_after_a_new_start_held_sends_wait_for_the_opt_outs_that_were_missed():
    job = lane(user("ana"))
    job.send("events", event("r", "reply", to="ana"))
    job.start = "second"
    job.restore()
    job.run_until(after(600))
    job.send("users", user("ana", withdrawn=["push"]))
    job.mark(0, of=1)
    job.run_until(after(601))
    assert [row["reason"] for row in job.rows() if row["channel"] == "push"] == ["withdrawn"]


def test_an_event_goes_as_soon_as_its_user_appears_and_gives_up_on_the_others():
    job = lane(user("ana"))
    job.send("audiences", {"audience": "fans", "user": "cy"})
    job.send("events", event("e", to=["ana", "bo", "nobody"]), event("post", audience="fans"))
    job.run_until(after(5))
    job.restore()
    job.send("users", user("bo"), user("cy"))
    assert outcomes(job.rows()) == [
        ("ana", "e", "deliver"),
        ("bo", "e", "deliver"),
        ("cy", "post", "deliver"),
    ]
    job.run_until(after(60))
    assert [(r["user"], r["reason"], r["at"]) for r in job.rows()[3:]] == [
        ("nobody", "unknown_user", "2026-03-02T12:00:30Z")
    ]


def test_an_older_version_does_not_undo_an_opt_out():
    job = lane(user("ana", version=2, unsubscribed=True))
    job.restore()
    job.send("users", user("ana", version=1))
    job.send("events", event("before", to="ana"))
    job.send("users", user("ana", version=3))
    job.send("events", event("since", to="ana"))
    assert outcomes(job.rows()) == [("ana", "before", "unsubscribed"), ("ana", "since", "deliver")]


def test_a_scheduled_post_goes_to_those_who_follow_by_then():
    names = [f"fan{n}" for n in range(20)]
    job = lane(*map(user, names))
    job.send("events", event("post", audience="fans", send_at=NOON + HOURS))
    job.send("audiences", *({"audience": "fans", "user": name} for name in names))
    job.run_until(after(2 * HOURS))
    assert {(row["user"], row["at"]) for row in job.rows()} == {
        (n, "2026-03-02T13:00:00Z") for n in names
    }


@pytest.mark.parametrize(
    "schedule", [{"send_at": NOON + 100 * DAYS}, {"send_local": "2026-06-10T09:00"}]
)
def test_a_cancellation_is_remembered_while_its_event_could_go_out(schedule):
    job = lane(user("ana"))
    job.send("events", event("far", to="ana", **schedule))
    job.send("events", {"cancels": "far", "type": "mention", "at": NOON, "to": "ana"})
    job.run_until(after(200 * DAYS))
    assert outcomes(job.rows()) == [("ana", "far", "cancelled")]


def test_a_small_event_is_not_kept_waiting_by_a_big_send():
    job = LiveLane(config("shards = 1"), "social", after(0), Tuning(slice_size=100))
    job.send("users", *map(user, range(1000)))
    job.send("events", event("big", audience="all"))
    assert job.step()
    job.send("events", event("small", to=999))
    assert Counter(row["events"][0] for row in job.rows()) == {"big": 100, "small": 1}

    job.send("events", {"cancels": "big", "type": "mention", "at": NOON, "audience": "all"})
    job.run_until(after(1))
    big = Counter(row.get("reason") for row in job.rows() if row["events"] == ["big"])
    assert big == {None: 100, "cancelled": 900}


def test_a_post_reaches_only_the_shards_of_its_audience():
    job = LiveLane(config("shards = 128"), "social", after(0))
    job.send("users", *map(user, range(6)))
    job.send("audiences", *({"audience": "fans", "user": n} for n in range(6)))
    job.delivered.clear()
    job.send("events", event("post", audience="fans"))
    assert len(job.rows()) == 6
    assert len(job.delivered) <= 1 + 6  # The router, and a shard for each follower at most.


def test_a_type_that_leaves_the_config_finishes_what_it_began():
    job = lane(user("ana"))
    job.send("events", event("r", "reply", to="ana"))
    job.config = config(types=TYPES.replace("types.reply", "types.answer"))
    job.restore()
    job.run_until(after(60))
    assert [(record["type"], record["users"]) for record in job.deliveries("push")] == [
        ("reply", ["ana"])
    ]


def test_state_is_refused_by_a_job_with_another_shard_count():
    job = lane(user("ana"))
    job.config = config("shards = 8")
    with pytest.raises(TocsinError, match="written with shards = 4"):
        job.restore()


def test_state_of_an_unknown_format_is_refused():
    job = lane(user("ana"))
    job.stores[False, 0].pages["format"] = b"99"
    with pytest.raises(TocsinError, match="format 99"):
        job.restore()


def test_the_journal_of_users_stays_in_proportion_to_them():
    job = LiveLane(config("shards = 1"), "social", after(0))
    for turn in range(100):
        job.send(
            "users", *(user(n, muted={"actor": [turn]}, timezone="Asia/Tokyo") for n in range(100))
        )
    assert sum(map(len, job.stores[False, 0].pages.values())) < 100 * 1500
    job.restore()
    job.send("events", event("muted", to=7, actor=99), event("no-longer", to=7, actor=98))
    assert outcomes(job.rows()) == [("7", "muted", "muted"), ("7", "no-longer", "deliver")]


def test_sends_held_one_by_one_are_merged_into_few_parcels():
    job = LiveLane(config("shards = 1"), "social", after(0))
    job.send(
        "users", *(user(n, quiet_hours={"start": "11:00", "end": "20:00"}) for n in range(500))
    )
    for number in range(500):
        job.run_until(after(number))
        job.send("events", event(number, to=number))
    assert len(job.stores[False, 0].queues) < 50
    job.run_until(after(DAYS))
    assert [row["outcome"] for row in job.rows()] == ["deliver"] * 500


def test_bulk_work_rests_after_a_turn_and_longer_while_input_comes():
    turns = Turns()
    turns.note_bulk(0, TURN - 1)
    assert turns.bulk_may_start(TURN) == TURN
    turns.note_bulk(TURN - 1, TURN)
    assert TURN < turns.bulk_may_start(TURN) < TURN + 20 * MILLISECOND
    for now in range(TURN, 3 * TURN, MILLISECOND):
        turns.note_input(now)
    assert turns.bulk_may_start(TURN) == 2 * TURN
