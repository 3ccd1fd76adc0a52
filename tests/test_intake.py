"""Bad records are named with their cause, and cost nothing else."""

import json
import zoneinfo

import pytest
from builders import DAYS, NOON, config, event, outcomes, user
from drivers import numbered, replay
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.inputs import RECORD_TYPES
from udfs.intake.packer import Packer

GOOD = {
    "users": user("ana"),
    "events": event("good", to="ana"),
    "audiences": {"audience": "a", "user": "ana"},
}


def problems(source, *records):
    return Packer(config()).pack(source, numbered(records)).problems


@pytest.mark.parametrize(
    ("source", "record", "cause"),
    [
        ("events", b'{"id": "cut', "JSON is malformed"),
        ("events", b'{"id": "\xff"}', "utf-8"),
        ("events", b"[]", "Expected `object`"),
        ("events", b"[" * 100_000, "nested deeper than the limit of 64"),
        ("events", b" " * 5_000_000, "limit of 4 MiB"),
        ("events", event("e", "mentoin", to="ana"), "did you mean 'mention'"),
        ("events", event("e"), "either `to` or `audience`"),
        ("events", event("e", to="ana", audience="a"), "not both"),
        ("events", event("e", to=[]), "empty list"),
        ("events", event("e", to=""), "`to`"),
        ("events", event("e", to=1.5), "`to`"),
        ("events", event("e", to="a\0b"), "NUL"),
        ("events", event(None, to="ana"), "needs an `id`"),
        ("events", event("e", at="2026-03-02T10:00:00", to="ana"), "timezone"),
        ("events", event("e", at=NOON * 1000, to="ana"), "epoch seconds"),
        ("events", event("e", at=10**30, to="ana"), "`at`"),
        ("events", event("e", to="ana", send_local="2026-03-08T09:00Z"), "no offset"),
        ("events", event("e", to="ana", send_local="2026-02-30T09:00"), "`send_local`"),
        ("events", event("e", to="ana", send_at=NOON + 900 * DAYS), "731 days"),
        ("events", event("e", to="ana", data={"x": "x" * 300_000}), "limit of 256 KiB"),
        ("users", {"email": "a@example.com"}, "`id`"),
        ("users", user("bo", quiet_hours={"start": "25:00", "end": "08:00"}), "time of day"),
        ("users", user("bo", unsubscribed="yes"), "`unsubscribed`"),
        ("users", user("bo", muted={"actors": ["x"]}), "`actors`"),
        ("audiences", {"audience": "all", "user": "ana"}, "cannot be changed"),
        ("audiences", {"audience": "a", "user": "ana", "op": "delete"}, "`op`"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_record_is_refused_alone(source, record, cause):
    packed = Packer(config()).pack(
        source, {0: numbered([GOOD[source]])[0], 1: numbered([record])[0]}
    )
    [problem] = packed.problems
    assert (problem.row, problem.applied) == (1, False)
    assert cause in problem.cause
    assert packed.messages == Packer(config()).pack(source, numbered([GOOD[source]])).messages


def test_a_type_in_another_case_is_the_same_type():
    rows = replay(
        config(), [user("ana")], [event("e", kind, to="ana") for kind in ("mention", " Mention")]
    )
    assert {(row["type"], row.get("reason")) for row in rows} == {
        ("mention", None),
        ("mention", "duplicate"),
    }


def test_a_null_preference_is_no_preference():
    ana = user("ana", preferences={"*": {"push": None}, "reply": None, "mention": {"push": None}})
    assert outcomes(replay(config(), [ana], [event("e", to="ana")])) == [("ana", "e", "deliver")]


def test_brackets_in_text_are_not_nesting():
    assert problems("events", event("e", to="ana", data={"text": '"[{' * 500})) == []


@pytest.mark.parametrize(
    "fault",
    [{"timezone": "Mars/Base"}, {"marketing": ["fax"]}, {"quiet_hours": "nights"}, {"devices": 7}],
)
def test_an_opt_out_holds_whatever_else_is_wrong_with_its_record(fault):
    change = user("ana", at=NOON - 1, unsubscribed=True, withdrawn=["EMAIL"], **fault)
    [problem] = problems("users", change)
    assert problem.applied
    assert next(iter(fault)) in problem.cause
    rows = replay(
        config(), [user("ana"), change], [event("a", to="ana"), event("b", "reset", to="ana")]
    )
    assert outcomes(rows) == [("ana", "a", "unsubscribed"), ("ana", "b", "withdrawn")]


def test_zones_come_from_the_pinned_package_and_not_the_system(tmp_path):
    system = tmp_path / "Pacific"
    system.mkdir()
    (system / "Chatham").write_bytes(b"not a zone file")
    zoneinfo.reset_tzpath([tmp_path])
    try:
        late = event("e", to="ana", send_local="2026-03-04T09:00")
        [row] = replay(config(), [user("ana", timezone="pacific/chatham")], [late])
    finally:
        zoneinfo.reset_tzpath()
    assert row["at"] == "2026-03-03T19:15:00Z"


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=5)
    | st.sampled_from(
        [NOON, 2**63, "2026-03-02T12:00:00Z", "9999-12-31T23:59:59-23:00", "push", "all"]
    ),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["*", "push", "start", "end", "actor"]), inner)
    ),
    max_leaves=4,
)


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.data())
def test_no_value_in_any_field_stops_the_job(data):
    source = data.draw(st.sampled_from(sorted(GOOD)))
    fields = st.sampled_from(RECORD_TYPES[source].__struct_fields__)
    odd = (
        GOOD[source]
        | {"id": "odd", "dedupe_key": "odd"}
        | data.draw(st.dictionaries(fields, VALUES, max_size=2))
    )
    records = {name: [good] for name, good in GOOD.items()}
    records[source].append(json.dumps(odd).encode())
    assert ("ana", "good", "deliver") in outcomes(replay(config(), **records))
