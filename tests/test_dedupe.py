import numpy as np
import pytest
from builders import DAYS, NOON, config, event, outcomes, user
from drivers import replay
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.times import DAY
from udfs.dedupe import Dedupe
from udfs.digests import long_digests
from udfs.kernels import cuckoo
from udfs.kernels.layouts import CLAIM, EVENT
from udfs.store import Store


def events_with(keys):
    events = np.zeros(len(keys), EVENT)
    events["dedupe_low"], events["dedupe_high"] = long_digests(b"%d" % key for key in keys).T
    return events


def claim(dedupe, keys, time=0):
    """Each key for user zero."""
    owners = np.arange(len(keys), dtype=np.int32)
    return dedupe.claim(events_with(keys), np.full(len(keys), time), owners, owners * 0, False)


def claim_new_keys(bits):
    dedupe = Dedupe(Store(), "social", 7 * DAY, fingerprint_bits=bits)
    fresh = [claim(dedupe, range(start, start + 100)) for start in range(0, 5000, 100)]
    return dedupe, np.concatenate(fresh)


def test_false_positives_of_a_tiny_filter_drop_nothing():
    dedupe, fresh = claim_new_keys(bits=2)
    assert dedupe.pages_read > 50, "every key was new, so each read was a false positive"
    assert fresh.all()
    assert not claim(dedupe, range(5000)).any()


def test_a_miss_reads_nothing():
    dedupe, fresh = claim_new_keys(bits=16)
    assert fresh.all()
    assert dedupe.pages_read <= 3


def test_expired_claims_leave_the_filter_and_the_store():
    store = Store()
    dedupe = Dedupe(store, "social", 7 * DAY)
    claim(dedupe, range(500), time=0)
    claim(dedupe, range(500, 600), time=DAY)
    dedupe.expire(7 * DAY)
    assert [key.split()[:2] for key in store.pages] == [["format"], ["social/claims", "1"]]
    assert np.count_nonzero(dedupe._buckets) == 100
    assert claim(dedupe, range(600), time=7 * DAY).tolist() == [True] * 500 + [False] * 100


def test_an_audience_send_stores_under_a_byte_a_recipient():
    store = Store()
    users = np.flatnonzero(np.random.default_rng(1).random(200_000) < 0.3).astype(np.int32)
    Dedupe(store, "campaign", DAY).claim(
        events_with([1]), np.zeros(1, np.int64), users * 0, users, True
    )
    assert sum(map(len, store.pages.values())) < len(users)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.sets(st.integers(-(2**63), 2**63 - 1), min_size=1, max_size=200), st.integers(0, 200))
def test_the_filter_never_misses_what_it_holds(words, deleted):
    claims = np.zeros(len(words), CLAIM)
    claims["low"] = list(words)
    buckets = np.zeros((64, cuckoo.SLOTS), np.uint32)
    assert all(cuckoo.add(buckets, 16, claims[tag : tag + 1], tag) for tag in range(len(claims)))
    for tag in range(min(deleted, len(claims))):
        cuckoo.delete(buckets, 16, claims[tag : tag + 1], tag)
    assert set(cuckoo.matching_tags(buckets, 16, claims)) == set(range(deleted, len(claims)))


@pytest.mark.parametrize(("kind", "days"), [("mention", 7), ("reset", 30)])
def test_the_window_runs_from_first_sight(kind, days):
    times = [NOON, NOON + days * DAYS - 1, NOON + days * DAYS]
    events = [event(f"e{n}", kind, at, to="ana", dedupe_key="k") for n, at in enumerate(times)]
    assert [row[-1] for row in outcomes(replay(config(), [user("ana")], events))] == [
        "deliver",
        "duplicate",
        "deliver",
    ]


def test_one_key_for_many_single_users_is_no_duplicate():
    users = [user(n) for n in range(3000)]
    events = [event(n, at=NOON + n, to=n, dedupe_key="welcome") for n in range(3000)]
    rows = replay(config("shards = 1"), users, events, stretch_bytes=50_000)
    assert [row["outcome"] for row in rows] == ["deliver"] * 3000
