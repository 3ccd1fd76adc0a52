"""What a shard returns: final outcomes, grouped where they differ only in their user."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from schemas.times import NEVER, as_datetime
from schemas.vocabulary import CHANNELS, REASONS, Channel, Reason
from udfs.kernels import cohorts, texts
from udfs.kernels.layouts import DELIVER, EVENT_ID, FIRST_REASON, IN_APP, Array
from udfs.policy import Policy
from udfs.table import Table, Texts

_REASON_OF: list[Reason | None] = [*[None] * FIRST_REASON, *REASONS]


class Outcomes:
    """Properties hold one entry for each group."""

    def __init__(self, policy: Policy, events: Table, sends: Array, ids: Texts) -> None:
        self._policy = policy
        self._ids = ids
        self.events = events
        self.samples, self.user_starts, self._users, self.event_starts, self.event_rows = (
            cohorts.by_outcome(sends)
        )

    def __len__(self) -> int:
        return len(self.samples)

    @cached_property
    def types(self) -> list[str]:
        kinds = self._policy.kinds(self.events.rows["type"][self.samples["event"]])
        return [self._policy.type_names[kind] for kind in kinds.tolist()]

    @cached_property
    def channels(self) -> list[Channel]:
        return [CHANNELS[channel] for channel in self.samples["channel"].tolist()]

    @cached_property
    def reasons(self) -> list[Reason | None]:
        """None for a delivery."""
        return [_REASON_OF[outcome] for outcome in self.samples["outcome"].tolist()]

    @property
    def identities(self) -> Array:
        """What delivery ids derive from: the opening event, or the event itself in an inbox."""
        own = self.events.rows["identity"][self.samples["event"]]
        return np.where(self.samples["channel"] == IN_APP, own, self.samples["opener"])

    def times(self, field: str) -> list[Any]:
        """`at` or `expires` as datetimes, with None for never."""
        times = self.samples[field].tolist()
        moments = {time: None if time == NEVER else as_datetime(time) for time in set(times)}
        return [moments[time] for time in times]

    def event_ids(self) -> list[list[str]]:
        ids = [text.decode() for text in self.events.column(EVENT_ID, self.event_rows).to_list()]
        return [ids[start:stop] for start, stop in pairwise(self.event_starts.tolist())]

    def user_ids(self) -> Texts:
        """The users of all groups, one after another."""
        return self._ids.take(self._users)

    def quoted_users(self) -> Iterator[bytes]:
        """Each group's user ids as JSON strings, with newlines between them."""
        ends, quoted = texts.quote(*self._ids, self._users)
        text = quoted.tobytes()
        return (text[start : stop - 1] for start, stop in pairwise(ends[self.user_starts].tolist()))

    def tally(self) -> Counter[str]:
        """The number of outcomes, by "deliver" or reason."""
        counts = np.bincount(self.samples["outcome"], np.diff(self.user_starts))
        return Counter(
            {
                "deliver" if code == DELIVER else REASONS[code - FIRST_REASON]: int(count)
                for code, count in enumerate(counts.tolist())
                if count
            }
        )
