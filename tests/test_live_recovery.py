"""Exactly once, and catching up, with a million users on real Kafka and Flink."""

import shutil
import time
from collections import Counter
from contextlib import closing

import pytest
from stack import Stack, event, wait_for

pytestmark = pytest.mark.jvm

FOLLOWERS = 1_000_000
BUNDLES = 2000
CONFIG = """
unknown_user_grace = "0s"
[types.post]
lane = "social"
channels = ["push", "email", "sms", "in_app"]
[types.reply]
lane = "social"
channels = ["push"]
bundle = "20s"
"""
USER = (
    b'{"id":"u%d","email":"a@example.com","phone":"1","devices":[{"provider":"fcm","token":"t"}]}'
)
TOPICS = [f"deliveries.{channel}.social" for channel in ("push", "email", "sms", "in_app")]


def delivered(reader, kind):
    return [record for topic in TOPICS for record in reader.read(topic) if record["type"] == kind]


def reach(reader, kind):
    return sum(len(record["users"]) for record in delivered(reader, kind))


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """Users and an event are all in Kafka before the social lane first starts."""
    stack = Stack(tmp_path_factory.mktemp("recovery"), CONFIG)
    try:
        stack.up("--lane", "campaign")
        stack.produce("users", (USER % n for n in range(FOLLOWERS)), key=lambda user: user[:16])
        members = (b'{"audience":"fans","user":"u%d"}' % n for n in range(FOLLOWERS))
        stack.produce("audiences", members, key=bytes)
        stack.produce("users", [{"id": "last", "unsubscribed": True}], key=lambda _: "last")
        stack.produce("audiences", [{"audience": "few", "user": "last"}], key=lambda _: "last")
        stack.produce("events.social", [event("early", "reply", audience="few")])
        stack.down()
        stack.up("--lane", "social")
        yield stack
    finally:
        stack.down()
        shutil.rmtree(stack.folder)


def test_a_fresh_job_decides_nothing_until_it_has_caught_up(stack):
    with closing(stack.reader("decisions")) as reader:
        outcomes = wait_for(lambda: reader.outcomes("early"), "the first decision")
    assert outcomes == {("last", "push", "unsubscribed")}


def test_each_delivery_is_committed_once_although_the_task_manager_is_killed(stack):
    def replies(name):
        return [event(f"{name}{n}", "reply", to=f"u{n}", object="thread") for n in range(BUNDLES)]

    whole = len(TOPICS) * FOLLOWERS
    with (
        closing(stack.reader(*TOPICS, "decisions")) as committed,
        closing(stack.reader(TOPICS[0], isolation="read_uncommitted")) as written,
    ):
        wait_for(lambda: committed.outcomes("early"), "the job to catch up")
        stack.produce("events.social", replies("a") + replies("b"))
        seen = stack.checkpoints("social")
        wait_for(lambda: stack.checkpoints("social") > seen + 1, "the open bundles to be stored")

        task_manager = stack.process("social-taskmanager-1")
        stack.produce("events.social", [event("big", "post", audience="fans")])
        wait_for(lambda: reach(committed, "post"), "the first part of the send to be committed")
        task_manager.kill()
        time.sleep(1)
        assert 0 < reach(committed, "post") < whole, "the kill was not in the middle of the send"
        assert not delivered(written, "reply"), "the bundles were no longer open"

        wait_for(lambda: reach(committed, "post") >= whole, "the rest of the send", 300)
        wait_for(lambda: reach(committed, "reply") >= BUNDLES, "the bundles")
        seen = stack.checkpoints("social")
        wait_for(
            lambda: reach(committed, "post") and stack.checkpoints("social") > seen + 3, "repeats"
        )

        everyone = Counter(f"u{n}" for n in range(FOLLOWERS))
        for topic in TOPICS:
            posts = (record for record in committed.read(topic) if record["type"] == "post")
            assert Counter(user for record in posts for user in record["users"]) == everyone
        bundles = [
            (r["users"], [e["id"] for e in r["events"]]) for r in delivered(committed, "reply")
        ]
        assert sorted((users, sorted(ids)) for users, ids in bundles) == sorted(
            ([f"u{n}"], [f"a{n}", f"b{n}"]) for n in range(BUNDLES)
        )
    assert stack.failures("social"), "Flink never noticed the kill"


def test_a_lane_that_has_lost_its_state_starts_only_when_told_to(stack):
    stack.down()
    shutil.rmtree(stack.home.state("social"))
    refused = stack.run("up", "--config", stack.config, "--lane", "social")
    assert refused.returncode == 1
    assert "--without-state" in refused.stderr

    stack.up("--lane", "social", "--without-state")
    stack.produce("events.social", [event("anew", "post", to="u7")])
    with closing(stack.reader(TOPICS[0])) as reader:

        def sends(name):
            return sum(
                len(r["users"]) for r in reader.read(TOPICS[0]) if r["events"][0]["id"] == name
            )

        wait_for(lambda: sends("anew"), "a send to a user who was loaded again")
        assert sends("big") in (0, FOLLOWERS)  # Zero if this test runs by itself.
