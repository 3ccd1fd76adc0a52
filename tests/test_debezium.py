import json

import pytest
from builders import after, config, event, outcomes, user
from drivers import LiveLane

from connectors.debezium import Envelopes


def unwrapped(source, value, key=None):
    encoded = [
        x if x is None or isinstance(x, bytes) else json.dumps(x).encode() for x in (key, value)
    ]
    return json.loads(Envelopes(source).unwrap(*encoded))


@pytest.mark.parametrize("operation", "rcu")
@pytest.mark.parametrize("wrap", [dict, lambda payload: {"schema": {}, "payload": payload}])
def test_a_change_is_its_row_with_json_columns_parsed(operation, wrap):
    row = {
        "id": 7,
        "preferences": '{"*": {"sms": false}}',
        "withdrawn": ["push"],
        "phone": None,
        "at": 10**15,
        "other": 1,
    }
    envelope = wrap({"op": operation, "before": None, "after": row, "source": {"lsn": 99}})
    assert unwrapped("users", envelope) == {
        "id": 7,
        "preferences": {"*": {"sms": False}},
        "withdrawn": ["push"],
        "version": 99,
    }


def test_only_envelopes_and_tombstones_are_unwrapped():
    values = [b'{"id": 1}', b'{"email": "a", "id": 1}', None, b'{"after": {}}', b'{"payload": {}}']
    assert Envelopes("users").rows_to_unwrap(values) == [2, 3, 4]
    assert Envelopes("events").rows_to_unwrap(values) == [2]


def test_a_version_column_beats_the_log_position():
    envelope = {"op": "u", "after": {"id": "a", "version": 3}, "source": {"lsn": 99}}
    assert unwrapped("users", envelope)["version"] == 3


@pytest.mark.parametrize(
    ("key", "value"),
    [
        (None, {"op": "d", "before": {"id": "a", "version": 0}, "after": None}),
        ({"id": "a"}, {"op": "d", "before": None, "after": None}),
        ({"id": "a"}, None),
        ({"schema": {}, "payload": {"id": "a"}}, None),
        (b"a", None),
    ],
)
def test_deletes_and_tombstones_delete(key, value):
    assert unwrapped("users", value, key) == {"id": "a", "deleted": True}


def test_a_deleted_membership_is_removed():
    row = {"audience": "fans", "user": "a"}
    assert unwrapped("audiences", None, key=row) == row | {"op": "remove"}
    assert unwrapped("audiences", {"op": "d", "before": row, "after": None}) == row | {
        "op": "remove"
    }


def test_a_plain_record_that_mentions_an_envelopes_words_is_left_alone():
    plain = {"id": "a", "data": {"after": 1, "payload": 2, "op": "d"}}
    assert unwrapped("users", plain) == plain


@pytest.mark.parametrize("value", [None, {"op": "t", "after": None}, {"op": "u", "after": None}])
def test_what_cannot_be_applied_is_refused(value):
    with pytest.raises(ValueError, match=r"key|truncate|`after`"):
        unwrapped("users", value)


def test_a_column_that_debezium_could_not_send_does_not_clear_an_opt_out():
    job = LiveLane(config(), "social", after(0))
    job.send("users", user("ana", withdrawn=["push"]))
    row = user("ana", withdrawn=["__debezium_unavailable_value"])
    job.send("users", unwrapped("users", {"op": "u", "after": row}))
    job.send("events", event("e", to="ana"))
    assert outcomes(job.rows()) == [("ana", "e", "withdrawn")]
    assert "withdrawn" in job.problems[0].cause
