"""The live jobs on real Kafka and Flink."""

import json
import time
from contextlib import closing

import psutil
import pytest
from builders import user
from stack import Stack, event, wait_for

from tocsin.stack import processes

pytestmark = pytest.mark.jvm

CONFIG = """
unknown_user_grace = "8s"
[types.reset]
lane = "transactional"
channels = ["email"]
critical = true
[types.mention]
lane = "social"
channels = ["push"]
[types.sale]
lane = "campaign"
channels = ["email"]
"""


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    stack = Stack(tmp_path_factory.mktemp("live"), CONFIG)
    try:
        stack.up()
        yield stack
    finally:
        stack.down()


@pytest.fixture
def reader(stack):
    topics = (
        "decisions",
        "rejected",
        "deliveries.email.transactional",
        "deliveries.email.campaign",
    )
    with closing(stack.reader(*topics)) as reader:
        yield reader


def outcomes_of(reader, name, count=1):
    wait_for(lambda: len(reader.outcomes(name)) >= count, f"the outcomes of {name}")
    return reader.outcomes(name)


def put_users(stack, *users):
    stack.produce("users", users, key=lambda user: user["id"])


def settle(stack, lane):
    """Waits until the lane has read what was written so far: topics have no order between them."""
    seen = stack.checkpoints(lane)
    wait_for(lambda: stack.checkpoints(lane) > seen + 2, "checkpoints")


def test_status_shows_every_service_and_all_listen_on_loopback(stack):
    shown = stack.run("status")
    assert shown.returncode == 0
    assert shown.stdout.count("running") == 4
    addresses = {
        connection.laddr.ip
        for group in processes.running(stack.home).values()
        for process in group
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    }
    assert addresses and addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}


def test_each_lane_delivers_to_its_own_topic(stack, reader):
    put_users(stack, user("zoë 🔔"), user("bo", unsubscribed=True))
    members = [{"audience": "vips", "user": user} for user in ("zoë 🔔", "bo")]
    stack.produce("audiences", members, key=json.dumps)
    settle(stack, "campaign")
    stack.produce("events.transactional", [event("r1", "reset", to="bo", data={"code": 7})])
    stack.produce("events.social", [event("m1", "mention", to="zoë 🔔")])
    stack.produce("events.campaign", [event("s1", "sale", audience="vips")])

    assert outcomes_of(reader, "r1") == {("bo", "email", "deliver")}
    assert outcomes_of(reader, "m1") == {("zoë 🔔", "push", "deliver")}
    assert outcomes_of(reader, "s1", 2) == {
        ("zoë 🔔", "email", "deliver"),
        ("bo", "email", "unsubscribed"),
    }
    reset = wait_for(lambda: reader.read("deliveries.email.transactional"), "the reset")[0]
    assert (reset["users"], reset["events"][0]["data"]) == (["bo"], {"code": 7})
    assert wait_for(lambda: reader.read("deliveries.email.campaign"), "the sale")[0]["users"] == [
        "zoë 🔔"
    ]


def test_debezium_changes_apply_by_version_and_a_tombstone_deletes(stack, reader):
    def change(version, **fields):
        row = user("cdc", version=version, **fields)
        row["devices"] = json.dumps(row["devices"])
        return {"schema": {}, "payload": {"op": "u", "after": row, "source": {"lsn": 1}}}

    stack.produce("users", [change(2, unsubscribed=True), change(1)], key=lambda _: '{"id": "cdc"}')
    stack.produce("events.social", [event("d1", "mention", to="cdc")])
    assert outcomes_of(reader, "d1") == {("cdc", "push", "unsubscribed")}

    stack.produce("users", [None], key=lambda _: '{"id": "cdc"}')
    settle(stack, "social")
    stack.produce("events.social", [event("d2", "mention", to="cdc")])
    assert outcomes_of(reader, "d2") == {("cdc", "push", "unknown_user")}


def test_an_event_waits_for_a_user_who_is_created_just_after_it(stack, reader):
    stack.produce("events.transactional", [event("w1", "reset", to="newcomer")])
    time.sleep(1)
    put_users(stack, user("newcomer"))
    assert outcomes_of(reader, "w1") == {("newcomer", "email", "deliver")}


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_any_compression_is_read(stack, reader, codec):
    put_users(stack, user(codec))
    record = event(codec, "reset", to=codec, data={"padding": "x" * 2000})
    stack.produce("events.transactional", [record], **{"compression.type": codec})
    assert outcomes_of(reader, codec) == {(codec, "email", "deliver")}


def test_poison_records_are_rejected_with_their_offsets_and_restart_nothing(stack, reader):
    put_users(stack, user("pat"))
    poison = [b"\xff\xfe", b"", b"[" * 100_000, b'{"id": 1', event("p", "sale", to="pat")]
    stack.produce(
        "events.social", [*poison, event("after", "mention", to="pat")], key=lambda _: "one"
    )

    assert outcomes_of(reader, "after") == {("pat", "push", "deliver")}
    wait_for(lambda: len(reader.read("rejected")) == len(poison), "the rejections")
    rejected = sorted(reader.read("rejected"), key=lambda one: one["offset"])
    first = rejected[0]["offset"]
    assert [one["offset"] - first for one in rejected] == list(range(len(poison)))
    assert {one["topic"] for one in rejected} == {"events.social"}
    assert "nested" in rejected[2]["cause"]
    assert "campaign lane" in rejected[4]["cause"]
    assert stack.failures("social") == []


def test_a_killed_job_manager_is_replaced_and_keeps_its_state(stack, reader):
    put_users(stack, user("kim"))
    stack.produce("events.social", [event("k1", "mention", to="kim")])
    assert outcomes_of(reader, "k1") == {("kim", "push", "deliver")}
    stack.process("social-jobmanager").kill()
    stack.produce("events.social", [event("k2", "mention", to="kim", dedupe_key="mention:k1")])
    assert outcomes_of(reader, "k2") == {("kim", "push", "duplicate")}


def test_down_leaves_no_process_and_up_resumes_at_another_parallelism(stack):
    put_users(stack, user("sam"))
    stack.produce("events.social", [event("later", "mention", to="sam", send_at=time.time() + 15)])
    with closing(stack.reader("decisions")) as reader:
        stack.produce("events.social", [event("first", "mention", to="sam")])
        assert outcomes_of(reader, "first") == {("sam", "push", "deliver")}
    everything = [process for group in processes.running(stack.home).values() for process in group]

    assert "no savepoint" not in stack.down()
    assert not [p for p in everything if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]
    assert stack.run("status").returncode == 1

    resized = stack.config.with_name("resized.toml")
    resized.write_text("shards = 64\n" + CONFIG)
    assert "cannot be restored with 64" in stack.run("up", "--config", resized).stderr

    stack.up("--lane", "social", "--parallelism", "2")
    stack.produce(
        "events.social", [event("again", "mention", to="sam", dedupe_key="mention:first")]
    )
    with closing(stack.reader("decisions")) as reader:
        assert outcomes_of(reader, "again") == {("sam", "push", "duplicate")}
        assert outcomes_of(reader, "later") == {("sam", "push", "deliver")}
