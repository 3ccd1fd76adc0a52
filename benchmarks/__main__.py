"""Runs the benchmarks, and prints Markdown."""

import argparse
import json
import os
import secrets
import signal
import subprocess
import sys
from statistics import median
from typing import NamedTuple

import msgspec
from confluent_kafka import Message

from benchmarks import filters, replays, workload
from benchmarks.rig import rig
from schemas import topics
from schemas.outputs import Delivery
from tocsin import java
from udfs.warmup import warm_up

_OURS = "jobs.live"
_SENDS = 3  # The campaign lane's cap for a day.


_decode = msgspec.json.Decoder(Delivery).decode


class _Run(NamedTuple):
    start_up: float
    users_rate: float
    members_rate: float
    rate: float
    delivered: int


class _Recipients(msgspec.Struct):
    users: list[str]


def _delivered(messages: list[Message]) -> int:
    decode = msgspec.json.Decoder(_Recipients).decode
    deliveries = (m for m in messages if str(m.topic()).startswith("deliveries."))
    return sum(len(decode(message.value() or b"").users) for message in deliveries)


def _audience_run(module: str, users: int, seed: int) -> _Run:
    with rig(module, "campaign") as job:
        loading = job.load(topics.USERS, workload.users(users, seed))
        joining = job.load(topics.AUDIENCES, workload.members(users))
        seconds, delivered = [], []
        for number in range(_SENDS):
            taken, written = job.decide(workload.sale(number))
            seconds.append(taken)
            delivered.append(_delivered(written))
        _note(f"{module}: sends took {', '.join(f'{s:.2f}' for s in seconds)} s")
        return _Run(
            job.start_up, users / loading, users / joining, users / median(seconds), min(delivered)
        )


def _social_run(module: str, users: int, events: int, seed: int) -> _Run:
    with rig(module, "social") as job:
        job.load(topics.USERS, workload.users(users // 4, seed, first=users))  # Warms the JVM.
        loading = job.load(topics.USERS, workload.users(users, seed))
        job.decide(workload.replies(events // 10, users, seed + 1))  # Warms the JVM.
        seconds, written = job.decide(workload.replies(events, users, seed))
        _note(f"{module}: loading took {loading:.1f} s, and the events {seconds:.1f} s")
        return _Run(job.start_up, users / loading, 0, events / seconds, _delivered(written))


def _note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _compare(work: str, ours: float, baseline: float, target: str = "") -> None:
    print(f"| {work} | {ours:,.0f} | {baseline:,.0f} | {ours / baseline:.1f}x | {target} |")


def _audience(users: int, seed: int) -> None:
    ours, sql = (_audience_run(m, users, seed) for m in (_OURS, "benchmarks.baselines.flink_sql"))
    print(
        f"\n| Audience of {users:,} | Tocsin | Flink SQL | Ratio | Target |\n|---|--:|--:|--:|--:|"
    )
    _compare("Recipients a second", ours.rate, sql.rate, "4x")
    _compare("Users loaded a second", ours.users_rate, sql.users_rate)
    _compare("Memberships loaded a second", ours.members_rate, sql.members_rate)
    _context(ours, sql)


def _social(users: int, events: int, seed: int) -> None:
    modules = (_OURS, "benchmarks.baselines.per_record")
    ours, theirs = (_social_run(module, users, events, seed) for module in modules)
    print(f"\n| {events:,} events, {users:,} users | Tocsin | Per record | Ratio | Target |")
    print("|---|--:|--:|--:|--:|")
    _compare("Events a second", ours.rate, theirs.rate, "2x")
    _compare("Users loaded a second", ours.users_rate, theirs.users_rate, "3x")
    _context(ours, theirs)


def _context(ours: _Run, baseline: _Run) -> None:
    print(f"| Deliveries written | {ours.delivered:,} | {baseline.delivered:,} | | |")
    print(f"| Start-up, seconds | {ours.start_up:.0f} | {baseline.start_up:.0f} | | |", flush=True)


def _latency(users: int, seed: int) -> None:
    print(f"\n| Transactional, {users:,} users | Median, ms | Slowest of 100, ms |\n|---|--:|--:|")
    with rig(_OURS, "transactional") as job:
        _note(f"{_OURS}: loading took {job.load(topics.USERS, workload.users(users, seed)):.1f} s")
        inbox = topics.deliveries("in_app", "transactional")
        for work, busy in ((None, False), ("Idle", False), ("During a send to all of them", True)):
            delays = [
                message.timestamp()[1]
                - _decode(message.value() or b"").events[0].at.timestamp() * 1000
                for message in job.trickle(workload.receipts(100, users, busy), 40, inbox)
            ]
            if work:  # The first round only warms the JVM.
                print(f"| {work} | {median(delays):,.0f} | {max(delays):,.0f} |", flush=True)


def _memory(users: int, seed: int) -> None:
    command = [sys.executable, "-m", "benchmarks.memory", str(users), str(seed)]
    found = json.loads(subprocess.check_output(command, env=os.environ | java.environment()))
    print(f"\n| Resident memory, {users:,} users | Bytes a user | Target |\n|---|--:|--:|")
    print(f"| Users and an audience of them loaded | {found['loaded']:.0f} | 100 |")
    print(f"| After a capped send, with {found['decided']:,} decided | {found['sent']:.0f} | 100 |")


def _replays(sizes: tuple[int, ...], seed: int) -> None:
    print("\n| Replay: users | Events | Rows | Seconds | Peak memory, MB |\n|--:|--:|--:|--:|--:|")
    for users in sizes:
        events, rows, seconds, peak = replays.measure(max(users, 100), seed)
        print(
            f"| {users:,} | {events:,} | {rows:,} | {seconds:.1f} | {peak / 1e6:,.0f} |", flush=True
        )


def _filters() -> None:
    print("\n| Filter | Keys checked and added a second | Bytes a key |\n|---|--:|--:|")
    for name, (rate, size) in filters.measure().items():
        print(f"| {name} | {rate:,.0f} | {size:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks", description=__doc__)
    parser.add_argument(
        "--only", choices=("audience", "social", "latency", "memory", "replay", "filters")
    )
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="default: new")
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that rigs are cleaned up.
    million = int(1_000_000 * args.scale)
    parts = {
        "audience": lambda: _audience(2 * million, args.seed),
        "social": lambda: _social(4 * million, million * 2 // 5, args.seed),
        "latency": lambda: _latency(2 * million, args.seed),
        "memory": lambda: _memory(10 * million, args.seed),
        "replay": lambda: _replays((100, million // 25, million * 2 // 5), args.seed),
        "filters": _filters,
    }
    warm_up()
    print(f"Seed {args.seed}, {os.cpu_count()} cores.", flush=True)
    for name, run in parts.items():
        if args.only in (None, name):
            run()


if __name__ == "__main__":
    main()
