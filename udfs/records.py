"""Outcomes as JSON: records for Kafka, and lines for a replay."""

from collections.abc import Callable
from typing import Any

import numpy as np

from schemas import topics
from schemas.vocabulary import CHANNELS, LANES, Lane
from udfs.kernels import records
from udfs.outcomes import Outcomes


def to_records(lane: Lane, outcomes: Outcomes) -> dict[str, list[bytes]]:
    """Records by topic."""
    by_channel = _written(records.deliveries, outcomes, 32, LANES.index(lane)).split(b"\0")
    lines = {
        topics.deliveries(channel, lane): text
        for channel, text in zip(CHANNELS, by_channel, strict=False)
    }
    lines[topics.DECISIONS] = _written(records.decisions, outcomes, 32, LANES.index(lane))
    return {topic: text.split(b"\n")[:-1] for topic, text in lines.items() if text}


def to_json_lines(outcomes: Outcomes) -> bytes:
    return _written(records.rows, outcomes, 192)


def _written(
    kernel: Callable[..., int], outcomes: Outcomes, bytes_a_user: int, *more: Any
) -> bytes:
    size = 512 * len(outcomes) + bytes_a_user * len(outcomes.groups.users)  # Only a guess.
    while True:
        out = np.empty(size, np.uint8)
        if (size := kernel(out, outcomes.groups, *more)) <= len(out):
            return out[:size].tobytes()
