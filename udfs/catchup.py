"""Whether all users and memberships written before this start of the job have arrived."""

import msgspec

from schemas.inputs import Marker
from udfs.store import Store
from udfs.table import Table

_KEY = "catch-up"


class _Progress(msgspec.Struct):
    start: str
    seen: set[int]
    of: int | None = None


class CatchUp:
    def __init__(self, store: Store, start: str) -> None:
        self._area = store.pages
        stored = store.pages.get(_KEY)
        progress = msgspec.json.decode(stored, type=_Progress) if stored else None
        self._progress = (
            progress if progress and progress.start == start else _Progress(start, set())
        )

    @property
    def done(self) -> bool:
        return len(self._progress.seen) == self._progress.of

    def note(self, markers: Table) -> None:
        for text in markers.column(0).to_list():
            marker = msgspec.json.decode(text, type=Marker)
            if marker.start == self._progress.start:
                self._progress.seen.add(marker.index)
                self._progress.of = marker.of
                self._area[_KEY] = msgspec.json.encode(self._progress)
