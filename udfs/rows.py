"""Outcomes as an Arrow table with a row for each user."""

import numpy as np
import pyarrow as pa

from schemas.vocabulary import CHANNELS, REASONS
from udfs.kernels.layouts import DELIVER, EVENT_ID, FIRST_REASON
from udfs.outcomes import Outcomes
from udfs.table import Texts, owners_of

_CHANNELS = pa.array(CHANNELS)
_OUTCOMES = pa.array(["suppress", "deliver"])
_REASONS = pa.array([*[None] * FIRST_REASON, *REASONS])


def to_arrow(outcomes: Outcomes) -> pa.Table:
    groups = outcomes.groups
    samples = groups.samples
    ids = _strings(outcomes.events.column(EVENT_ID, groups.event_rows))
    shared = pa.table(
        {
            "channel": _CHANNELS.take(samples["channel"]),
            "type": pa.array(outcomes.policy.type_names).take(groups.kinds[samples["event"]]),
            "events": pa.ListArray.from_arrays(groups.event_starts, ids),
            "outcome": _OUTCOMES.take((samples["outcome"] == DELIVER).astype(np.int8)),
            "reason": _REASONS.take(samples["outcome"]),
            "at": pa.array(samples["at"].copy(), pa.timestamp("us", "UTC")),
        }
    )
    users = _strings(Texts(*groups.ids).take(groups.users))
    return shared.take(owners_of(groups.user_starts, 1)).add_column(0, "user", users)


def _strings(texts: Texts) -> pa.Array:
    offsets, heap = map(pa.py_buffer, texts)
    return pa.StringArray.from_buffers(len(texts.offsets) - 1, offsets, heap)
