"""Delivery and decision records."""

from collections import Counter
from datetime import UTC, datetime

import histories
import msgspec
import pytest
from builders import DAYS, NOON, after, config, event, user
from drivers import LiveLane, replay
from histories import History
from hypothesis import example, given, settings
from hypothesis import strategies as st

from schemas.export import RECORDS, json_schema
from schemas.outputs import DecisionRow, Decisions, Delivery
from schemas.times import SECOND

ODD_IDS = ['quo"te', "back\\slash", "new\nline", "tab\t", "ñandú", "🔔", " padded ", "a,b"]


def lane(*users):
    job = LiveLane(config("shards = 1"), "social", after(0))
    job.send("users", *users)
    return job


def typed(job, channel):
    return [
        msgspec.json.decode(r, type=Delivery) for r in job.records[f"deliveries.{channel}.social"]
    ]


def assert_all_fit_in_kafka(job):
    assert max(len(record) for records in job.records.values() for record in records) < 1_000_000


def test_a_delivery_has_the_content_and_no_other_recipient_or_address():
    job = lane(user("ana"), user("bo", unsubscribed=True))
    job.send("events", event("e", to=["ana", "bo"], actor=7, object="p", data={"n": [1]}))
    [record] = job.deliveries("push")
    assert record == {
        "v": 1,
        "id": "772b0636899ea530",  # Pinned: senders and archives rely on ids never changing.
        "lane": "social",
        "type": "mention",
        "channel": "push",
        "at": "2026-03-02T12:00:00Z",
        "expires_at": "2026-03-03T12:00:00Z",
        "event_count": 1,
        "events": [
            {
                "id": "e",
                "at": "2026-03-02T12:00:00Z",
                "actor": "7",
                "object": "p",
                "data": {"n": [1]},
            }
        ],
        "users": ["ana"],
    }
    [decisions] = [msgspec.json.decode(r, type=Decisions) for r in job.records["decisions"]]
    assert {(d.users[0], d.reason, d.id) for d in decisions.decisions} == {
        ("ana", None, record["id"]),
        ("bo", "unsubscribed", None),
    }


def test_a_delivery_id_depends_on_the_opening_event_and_not_on_when_it_was_decided():
    def ids(delay, *events):
        job = lane(user("ana"), user("bo"))
        job.run_until(after(delay))
        job.send("events", *events)
        job.run_until(after(DAYS))
        return [r.delivery_id(id) for r in typed(job, "push") for id in r.users]

    first, second = (event(id, "reply", to=["ana", "bo"]) for id in "ab")
    assert ids(0, first) == ids(500, first, second)
    assert len({*ids(0, first), *ids(0, second), *ids(0, first | {"at": NOON + 1})}) == 6


def test_events_share_an_inbox_item_for_as_long_as_their_bundle_is_open():
    job = lane(user("awake"), user("asleep", quiet_hours={"start": "11:00", "end": "13:00"}))
    for number, second in enumerate([0, 59, 600, 2 * 3600]):
        job.run_until(after(second))
        job.restore()
        job.send("events", event(number, "reply", to=["awake", "asleep"], object="post"))

    def items(id):
        found = [record.item for record in typed(job, "in_app") if id in record.users]
        return [found.index(item) for item in found]

    assert items("awake") == [0, 0, 2, 3]
    assert items("asleep") == [0, 0, 0, 3]
    assert len({record.id for record in typed(job, "in_app")}) == 4


@pytest.mark.parametrize("spell", ["{}".format, ("\x01" * 500 + "{}").format])
def test_a_big_send_is_cut_into_records_of_at_most_a_thousand(spell):
    names = [spell(number) for number in range(2500)]
    job = lane(*map(user, names))
    job.send("events", event("e", audience="all", data={"text": "x" * 250_000}))
    job.run_until(after(1))
    records = job.deliveries("push")
    assert Counter(id for record in records for id in record["users"]) == Counter(names)
    assert 10 < max(len(record["users"]) for record in records) <= 1000
    assert_all_fit_in_kafka(job)


def test_a_huge_bundle_shows_its_first_and_latest_events_and_counts_them_all():
    job = lane(user("ana"))
    job.send(
        "events", *(event(n, "reply", to="ana", data={"text": "x" * 9000}) for n in range(3000))
    )
    job.run_until(after(60))
    [record] = typed(job, "push")
    assert (record.event_count, record.events[0].id, record.events[-1].id) == (3000, "0", "2999")
    assert sum(len(row["events"]) for row in job.rows() if row["channel"] == "push") == 3000
    assert_all_fit_in_kafka(job)


def test_odd_ids_come_out_as_they_went_in():
    users, events = list(map(user, ODD_IDS)), [event(id, to=id) for id in ODD_IDS]
    job = lane(*users)
    job.send("events", *events)
    for rows in (job.rows(), replay(config(), users, events)):
        assert sorted((r["user"], r["events"], r["outcome"]) for r in rows) == sorted(
            (id, [id], "deliver") for id in ODD_IDS
        )


def test_what_the_kernels_write_is_exactly_what_the_schemas_describe():
    history = History(3)
    job = LiveLane(histories.config(), "social", history.start * SECOND + 1500)
    for source in ("users", "audiences", "events"):
        job.send(source, *getattr(history, source))
    job.run_until((history.start + 40 * DAYS) * SECOND)
    rows = replay(histories.config(), history.users, history.events)
    written = [
        (Decisions if topic == "decisions" else Delivery, job.records[topic])
        for topic in job.records
    ]
    assert len(written) == 4
    for kind, records in [*written, (DecisionRow, map(msgspec.json.encode, rows))]:
        for record in records:
            again = msgspec.json.encode(msgspec.json.decode(record, type=kind))
            assert msgspec.json.decode(again) == msgspec.json.decode(record)


@settings(derandomize=True, deadline=None)
@given(st.datetimes(datetime(1970, 1, 1), datetime(2099, 12, 31), timezones=st.just(UTC)))
@example(datetime(2028, 2, 29, 23, 59, 59, 999_999, UTC))
def test_any_time_is_written_as_it_was_read(moment):
    [row] = replay(config(), [], [event("e", at=moment.isoformat(), to="nobody")])
    assert datetime.fromisoformat(row["at"]) == moment


@pytest.mark.parametrize("name", RECORDS)
def test_each_record_has_a_json_schema(name):
    schema = msgspec.json.decode(json_schema(name))
    assert schema["$defs"][RECORDS[name].__name__]["properties"]
