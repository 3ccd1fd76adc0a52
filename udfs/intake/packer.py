"""The way in for every input, from a file or a topic."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from schemas.config import Config
from schemas.inputs import Source
from schemas.vocabulary import Lane
from udfs.intake.alike_users import parse_alike
from udfs.intake.batch import NOWHERE, Parsed, Part, Problem
from udfs.intake.events import EventParser
from udfs.intake.memberships import parse_memberships
from udfs.intake.users import parse_users
from udfs.messages import ROUTERS, Kind, to_router, to_shard
from udfs.table import Table, concat, split_by

_CACHED_RECORDS = 1024
"""Each column is a pass over the decoded records, so they had better stay in the CPU's cache."""


class Packed(NamedTuple):
    messages: list[bytes]
    problems: list[Problem]


class Packer:
    def __init__(self, config: Config, lane: Lane | None = None) -> None:
        self._shards = config.shards
        whole_users = partial(_in_runs, partial(parse_users, shards=config.shards))
        self._parsers: dict[Source, Callable[[dict[int, bytes]], Parsed]] = {
            "users": partial(parse_alike, whole=whole_users, shards=config.shards),
            "audiences": partial(_in_runs, partial(parse_memberships, shards=config.shards)),
            "events": partial(_in_runs, EventParser(config, lane)),
        }

    def pack(self, source: Source, records: dict[int, bytes]) -> Packed:
        """`records` maps a row number, which grows with the input's order, to each JSON record."""
        parts, problems = self._parsers[source](records)
        messages = [
            to_shard(place, kind, table) if place >= 0 else to_router(~place, kind, table)
            for kind in sorted(parts)  # So cancellations come before events.
            for place, table in split_by(*parts[kind])
            if place != NOWHERE
        ]
        return Packed(messages, problems)

    def pack_markers(self, markers: list[bytes]) -> list[bytes]:
        table = Table.of(None, markers)
        return [
            *(to_shard(shard, Kind.MARKERS, table) for shard in range(self._shards)),
            *(to_router(router, Kind.MARKERS, table) for router in range(ROUTERS)),
        ]


def _in_runs(parse: Callable[[dict[int, bytes]], Parsed], records: dict[int, bytes]) -> Parsed:
    whole = Parsed({}, [])
    found: dict[Kind, list[Part]] = defaultdict(list)
    remaining = iter(records.items())
    while some := dict(islice(remaining, _CACHED_RECORDS)):
        parts, problems = parse(some)
        whole.problems.extend(problems)
        for kind, part in parts.items():
            found[kind].append(part)
    for kind, runs in found.items():
        tables, places = zip(*runs, strict=True)
        whole.parts[kind] = Part(concat(tables), np.concatenate(places, dtype=np.int16))
    return whole


def pack_notes(notes: list[bytes]) -> bytes:
    return to_shard(0, Kind.NOTES, Table.of(None, notes))
