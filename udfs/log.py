"""An append-only log of tables in the store, in pages that can be read and dropped one by one."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from schemas.times import HOUR, NEVER
from udfs.store import Store, key_of
from udfs.table import Table, concat, dumps, loads

PAGE_ROWS = 1024
_PAGE_SPAN = 6 * HOUR
_PIECES_BEFORE_MERGE = 16


class _Piece(NamedTuple):
    page: int
    number: int
    rows: int
    latest: int


class Log:
    def __init__(self, store: Store, name: str, layout: np.dtype[Any]) -> None:
        self._area = store.pages
        self._name = name
        self._layout = layout
        self._pages: dict[int, list[_Piece]] = {}
        self.rows = 0
        for numbers in store.found(name):
            self._note(_Piece(*numbers))

    def append(self, table: Table, latest: int = 0, rows: int | None = None) -> int:
        """Adds a table whose newest entry has the time `latest`, and returns its page.

        `rows` says how many entries the table stands for, if not one for each row.
        """
        rows = len(table) if rows is None else rows
        page = next(reversed(self._pages), 0)
        pieces = self._pages.get(page, [])
        if pieces and (
            sum(piece.rows for piece in pieces) + rows > PAGE_ROWS
            or latest // _PAGE_SPAN > pieces[0].latest // _PAGE_SPAN
        ):
            page, pieces = page + 1, []
        latest = max(latest, pieces[-1].latest) if pieces else latest
        if len(pieces) >= _PIECES_BEFORE_MERGE:
            table = concat([self.read(page), table])
            rows += sum(piece.rows for piece in pieces)
            self.drop(page)
            pieces = []
        piece = _Piece(page, len(pieces), rows, latest)
        self._area[key_of(self._name, piece)] = dumps(table)
        self._note(piece)
        return page

    def pages(self) -> list[int]:
        return list(self._pages)

    def read(self, page: int) -> Table:
        stored = (self._area[key_of(self._name, piece)] for piece in self._pages[page])
        return concat([loads(data, self._layout)[0] for data in stored])

    def drop(self, page: int) -> None:
        for piece in self._pages.pop(page):
            del self._area[key_of(self._name, piece)]
            self.rows -= piece.rows

    def lapses_at(self, keep: int) -> int:
        """When the oldest page will hold nothing newer than `keep`."""
        oldest = next(iter(self._pages.values()), None)
        return NEVER if oldest is None else oldest[-1].latest + keep

    def lapsed(self, now: int, keep: int) -> Iterator[int]:
        """The pages that have lapsed. Each is dropped once the caller has had it."""
        while self.lapses_at(keep) <= now:
            page = next(iter(self._pages))
            yield page
            self.drop(page)

    def pages_tagged(self, tag: int, mask: int) -> list[int]:
        """The pages whose numbers end in these bits."""
        first, last = next(iter(self._pages), 0), next(reversed(self._pages), 0)
        candidates = range(first + ((tag - first) & mask), last + 1, mask + 1)
        return [page for page in candidates if page in self._pages]

    def _note(self, piece: _Piece) -> None:
        self._pages.setdefault(piece.page, []).append(piece)
        self.rows += piece.rows
