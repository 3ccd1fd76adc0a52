"""CSV as people save it: any usual separator, a title above the header, empty rows."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from connectors.cells import field_name
from connectors.files.text import lines, open_text
from schemas.files import Header
from schemas.inputs import MAX_RECORD_BYTES

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 50


def find_header(path: Path, required: tuple[str, ...]) -> Header | None:
    """The first line that names the required columns, or None if the file is empty."""
    with open_text(path) as file:
        top = list(islice(lines(file), _HEADER_WITHIN))
    for number, line in enumerate(top, 1):
        found = []
        for delimiter in _DELIMITERS:
            for _, cells, _ in rows([line], delimiter, number):
                columns = [field_name(cell) for cell in cells or ()]
                if set(required) <= set(columns):
                    found.append(Header(delimiter, number, columns))
        if found:
            return max(found, key=lambda header: len(header.columns))
    if not any(line.strip() for line in top):
        return None
    raise ValueError(
        f"none of its first {_HEADER_WITHIN} lines is a header that names the columns"
        f" {' and '.join(required)}; add one, and save the file as UTF-8"
    )


def rows(
    text: Iterable[str], delimiter: str, first_line: int
) -> Iterator[tuple[int, list[str] | None, str]]:
    """Each row's first line number, cells and first line. Cells are None if its quoting is broken.

    Reading resumes on the line after a broken row's first, so that a stray quote costs one row.
    """
    csv.field_size_limit(MAX_RECORD_BYTES)
    source = iter(text)
    again: deque[str] = deque()
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(source, ""):
            taken.append(line)
            yield line

    number = first_line
    while True:
        try:
            for cells in csv.reader(
                feed(), delimiter=delimiter, skipinitialspace=True, strict=True
            ):
                yield number, cells, taken[0]
                number += len(taken)
                taken.clear()
        except csv.Error:
            yield number, None, taken[0]
            number += 1
            again.extendleft(reversed(taken[1:]))
            taken.clear()
        else:
            return
