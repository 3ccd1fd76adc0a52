"""What a shard returns: final outcomes, grouped where they differ only in their user."""

from collections import Counter

import numpy as np

from schemas.vocabulary import REASONS
from udfs.kernels import cohorts
from udfs.kernels.layouts import DELIVER, Array
from udfs.kernels.records import Groups
from udfs.policy import Policy
from udfs.table import Table, Texts


class Outcomes:
    def __init__(self, policy: Policy, events: Table, sends: Array, ids: Texts) -> None:
        self.policy = policy
        self.events = events
        samples, user_starts, users, event_starts, event_rows = cohorts.by_outcome(sends)
        self.groups = Groups(
            samples,
            user_starts,
            users,
            event_starts,
            event_rows,
            ids[:],
            events.rows,
            events.strings[:],
            events.width,
            policy.kinds(events.rows["type"]),
            policy.words[:],
        )

    def __len__(self) -> int:
        return len(self.groups.samples)

    def tally(self) -> Counter[str]:
        """The number of outcomes, by "deliver" or reason."""
        counts = np.bincount(self.groups.samples["outcome"], np.diff(self.groups.user_starts))
        named = zip(("deliver", *REASONS), counts[DELIVER:].tolist(), strict=False)
        return Counter({name: int(count) for name, count in named if count})
