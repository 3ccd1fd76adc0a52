"""A short cut for loading users, who are mostly alike but for their ids and addresses.

Records are cut into members, and each distinct member is parsed once, as a user by itself. A
user is then the union of their members. Any record with something odd in it is parsed whole, so
the result, faults included, is always that of parsing them all whole.
"""

from collections.abc import Callable

import numpy as np

from schemas.inputs import User
from schemas.times import BEGINNING
from udfs.digests import placements
from udfs.intake.batch import NOWHERE, Parsed, Part
from udfs.kernels import members, profiles
from udfs.kernels.layouts import EXISTS, NO_VERSION, NOBODY, USER, USER_TOKENS, USER_ZONE, Array
from udfs.messages import Kind
from udfs.names import Names
from udfs.table import Table, Texts, concat

FEWEST_RECORDS = 1024

# Of these only the validity and presence matter, so long strings and numbers need not be kept.
_SHAPED = {"email", "phone", "devices", "locale", "data"}
_SPECIAL = {"id": members.ID, "version": members.VERSION}
_FIELDS = User.__struct_fields__
_NAMES = Texts.of([name.encode() for name in _FIELDS])[:]
_WAYS = np.array(
    [_SPECIAL.get(f, members.SHAPE if f in _SHAPED else members.VERBATIM) for f in _FIELDS]
)


def parse_alike(
    records: dict[int, bytes], whole: Callable[[dict[int, bytes]], Parsed], shards: int
) -> Parsed:
    if len(records) < FEWEST_RECORDS or not _is_text(raw := Texts.of(list(records.values()))):
        return whole(records)
    cut = _cut(raw)
    distinct = Names()
    kinds = distinct.add(Texts(cut.offsets, cut.heap))
    # The first stands for a user with no members at all.
    alone = [b'{"id":0}', *(b'{"id":0,%b}' % member for member in distinct.texts.to_list())]
    parsed = whole(dict(enumerate(alone)))
    meanings = parsed.parts[Kind.USERS].table
    odd = meanings.rows["traits"] & EXISTS == 0
    odd[[problem.row for problem in parsed.problems]] = True
    orders = np.fromiter(records, np.int64, len(records))
    table, usable = _united(cut, kinds + 1, meanings, odd)
    table.rows["order"] = orders
    ids = Texts(cut.id_offsets, cut.id_heap).to_list()
    places = np.where(usable, placements(ids, shards), NOWHERE)
    if usable.all():
        return Parsed({Kind.USERS: Part(table, places)}, [])
    rest = whole({row: records[row] for row in orders[~usable].tolist()})
    others, their_places = rest.parts[Kind.USERS]
    chosen = np.arange(len(table))
    chosen[~usable], places[~usable] = len(table) + np.arange(len(others)), their_places
    return Parsed({Kind.USERS: Part(concat([table, others]).take(chosen), places)}, rest.problems)


def _is_text(raw: Texts) -> bool:
    try:
        str(raw.heap.data, "utf-8")
    except UnicodeDecodeError:
        return False
    return True


def _cut(raw: Texts) -> members.Cut:
    count, size = len(raw.offsets) - 1, len(raw.heap)
    most = size // 4 + 1  # No member is shorter than `"":,`.
    cut = members.Cut(
        whole=np.zeros(count, np.bool_),
        versions=np.full(count, NO_VERSION),
        id_offsets=np.zeros(count + 1, np.int32),
        id_heap=np.empty(size, np.uint8),
        owners=np.empty(most, np.int32),
        offsets=np.empty(most + 1, np.int32),
        heap=np.empty(size, np.uint8),
    )
    cut.offsets[0] = 0
    found = members.cut_all(*raw, _NAMES, _WAYS, cut)
    offsets = cut.offsets[: found + 1]
    return cut._replace(
        id_heap=cut.id_heap[: cut.id_offsets[-1]],
        owners=cut.owners[:found],
        offsets=offsets,
        heap=cut.heap[: offsets[-1]],
    )


def _united(cut: members.Cut, kinds: Array, meanings: Table, odd: Array) -> tuple[Table, Array]:
    """The users, and which of them are right."""
    count, owners = len(cut.whole), cut.owners
    rows: Array = np.zeros(count, USER)
    rows["time"], rows["version"], rows["traits"] = (
        BEGINNING,
        cut.versions,
        meanings.rows["traits"][0],
    )
    usable = cut.whole.copy()
    picks = np.empty((count, 3), np.int32)
    picks[:, 0], picks[:, 1:] = np.arange(count), NOBODY
    profiles.unite(rows, usable, picks, owners, kinds, meanings.rows, meanings.strings.offsets, odd)
    picks[picks == NOBODY] = count + USER_ZONE  # The first meaning's, which is empty.
    pool = Texts(
        np.append(cut.id_offsets, meanings.strings.offsets[1:] + len(cut.id_heap)),
        np.append(cut.id_heap, meanings.strings.heap),
    )
    return Table(rows, pool.take(picks.ravel()), USER_TOKENS + 1), usable
