"""Outcomes as a replay's rows: one for each user."""

import msgspec
import numpy as np
import pyarrow as pa

from schemas.outputs import DecisionRow
from udfs.kernels.layouts import EVENT_ID
from udfs.outcomes import Outcomes
from udfs.table import Texts, owners_of

_encode = msgspec.json.Encoder().encode
_BEFORE_USER = b'{"user":'
_AFTER_USER = len(_BEFORE_USER + b'""')


def to_json_lines(outcomes: Outcomes) -> bytes:
    parts = []
    for kind, channel, reason, at, events, users in zip(
        outcomes.types,
        outcomes.channels,
        outcomes.reasons,
        outcomes.times("at"),
        outcomes.event_ids(),
        outcomes.quoted_users(),
        strict=True,
    ):
        row = DecisionRow(
            user="",
            channel=channel,
            type=kind,
            events=events,
            outcome="suppress" if reason else "deliver",
            reason=reason,
            at=at,
        )
        rest = _encode(row)[_AFTER_USER:] + b"\n"
        parts += _BEFORE_USER, users.replace(b"\n", rest + _BEFORE_USER), rest
    return b"".join(parts)


def to_arrow(outcomes: Outcomes) -> pa.Table:
    ids = _strings(outcomes.events.column(EVENT_ID, outcomes.event_rows))
    groups = pa.table(
        {
            "channel": pa.array(outcomes.channels, pa.string()),
            "type": pa.array(outcomes.types, pa.string()),
            "events": pa.ListArray.from_arrays(outcomes.event_starts, ids),
            "outcome": ["suppress" if reason else "deliver" for reason in outcomes.reasons],
            "reason": pa.array(outcomes.reasons, pa.string()),
            "at": pa.array(np.ascontiguousarray(outcomes.samples["at"]), pa.timestamp("us", "UTC")),
        }
    )
    rows = groups.take(owners_of(outcomes.user_starts, 1))
    return rows.add_column(0, "user", _strings(outcomes.user_ids()))


def _strings(texts: Texts) -> pa.Array:
    offsets, heap = map(pa.py_buffer, texts)
    return pa.StringArray.from_buffers(len(texts.offsets) - 1, offsets, heap)
