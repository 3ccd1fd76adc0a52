"""tests/cases/rules, in which each user is a named case."""

import json
from functools import cache
from pathlib import Path

import pytest
from drivers import comparable, replay_folder

CASE = Path(__file__).parent / "cases" / "rules"
EXPECTED = [json.loads(line) for line in (CASE / "expected.jsonl").read_text().splitlines()]
SILENT = ["fan-leaves", "fan-joins-late", "fan-excluded"]
CASES = [*dict.fromkeys(row["user"] for row in EXPECTED), *SILENT]


@cache
def rows():
    return replay_folder(CASE)


@pytest.mark.parametrize("case", CASES)
def test_case(case):
    def of_case(some):
        return comparable(row for row in some if row["user"] == case)

    assert of_case(rows()) == of_case(EXPECTED)


def test_nobody_else_has_a_row():
    assert {row["user"] for row in rows()} <= set(CASES)
