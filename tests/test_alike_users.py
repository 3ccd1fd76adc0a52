"""The short cut for bulk loads gives exactly what parsing every record whole gives."""

import json
import random
from typing import get_args

import numpy as np
import pytest
from histories import History

from schemas.inputs import Device
from tocsin.sample import make_user
from udfs.intake.alike_users import parse_alike
from udfs.intake.batch import NOWHERE
from udfs.intake.users import parse_users
from udfs.kernels.members import KEPT_LENGTH
from udfs.messages import Kind
from udfs.table import dumps

SPLICES = [
    *(
        b'"',
        b"\\",
        b"{",
        b"}",
        b"[",
        b"]",
        b",",
        b":",
        b" ",
        b"\n",
        b"0",
        b"7",
        b"-",
        b"e999",
        b".",
        b"\x00",
    ),
    *(
        b"\\u00e9",
        b"\\ud800",
        "é🔔".encode(),
        b"null",
        b'"id":"twice",',
        b'"unsubscribed":false,',
        b'"":0,',
    ),
]
EXTRAS = [
    {"version": 12},
    {"version": 0},
    {"version": 10**19},
    {"id": 4021},
    {"id": -5},
    {"id": "é" * 300},
    {"at": "2026-03-02T10:00:00Z"},
    {"phone": 12025550100},
    {"email": ""},
    {"devices": [{"provider": "carrier-pigeon", "token": "long-enough"}]},
    {"data": {"name": 'Zoë "Z" Example', "a long key": [1.25, 300, -2e5, {"x": "}]"}]}},
    {"created": "2026-01-01 10:00:00"},
    {"timezone": "Mars/Base"},
]


def records(seed, damage):
    rng, history = random.Random(seed), History(seed)
    for number in range(3000):
        user = (
            make_user(number % 900, rng, 900)
            if number % 3
            else history.user(f"user-{number % 900}")
        )
        for extra in rng.sample(EXTRAS, rng.choice([0, 0, 1, 2])):
            user |= extra
        style = {
            "separators": rng.choice([(",", ":"), (" , ", " : ")]),
            "ensure_ascii": rng.random() < 0.5,
        }
        text = json.dumps(user, **style)
        while rng.random() < damage:
            at = rng.randrange(len(text) + 1)
            text = (
                text[:at] + rng.choice(SPLICES).decode() + text[at + rng.choice([0, 0, 1, 9999]) :]
            )
        yield 2 * number, text.encode()


def whole(some):
    return parse_users(some, shards=7)


def result(parsed):
    table, places = parsed.parts[Kind.USERS]
    return dumps(table.take(np.flatnonzero(places != NOWHERE))), places.tolist(), parsed.problems


@pytest.mark.parametrize("seed", range(20))
def test_the_result_is_that_of_parsing_each_record_whole(seed):
    batch = dict(records(seed, damage=0.4))
    assert result(parse_alike(batch, whole, 7)) == result(whole(batch))


def test_bytes_that_are_not_text_are_not_hidden_in_a_shape():
    batch = dict(records(1, damage=0)) | {10**6: b'{"id": "a", "email": "\xff\xff@example.com"}'}
    assert parse_alike(batch, whole, 7).problems[-1].row == 10**6


def test_few_ordinary_users_are_parsed_whole():
    rng, parsed = random.Random(1), []
    batch = {n: json.dumps(make_user(n, rng, 10_000)).encode() for n in range(10_000)}
    parse_alike(batch, lambda some: parsed.append(len(some)) or whole(some), 7)
    assert sum(parsed) < 1500


def test_a_shape_keeps_every_provider_name():
    assert max(map(len, get_args(Device.__annotations__["provider"]))) <= KEPT_LENGTH
