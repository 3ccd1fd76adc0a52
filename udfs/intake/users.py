"""User records, reduced to what the rules need. Addresses go no further than this."""

import struct
from collections.abc import Iterable
from functools import lru_cache

import msgspec
import numpy as np

from schemas.inputs import Id, Instant, User
from schemas.times import BEGINNING, instant
from schemas.vocabulary import CHANNELS
from schemas.zones import zone_name
from udfs.digests import Of, digest, placements
from udfs.intake.parsing import Packed, Problem, cause_of, id_of, parse_each
from udfs.kernels import layouts
from udfs.kernels.layouts import EMAIL, IN_APP, NO_VERSION, PUSH, SMS, USER
from udfs.messages import Kind, to_shard
from udfs.table import Table, split_by

_Parsed = tuple[int, int, int, int, bytes, bytes, bytes]
"""A USER row and its strings."""


class _OptOuts(msgspec.Struct):
    id: Id
    at: Instant | None = None
    version: int | None = None
    unsubscribed: bool | None = None
    withdrawn: list[str] | None = None


_decode = msgspec.json.Decoder(User).decode
_ALWAYS = layouts.EXISTS | 1 << (layouts.REACHABLE_AT + IN_APP)
_HAS_DEVICE, _HAS_EMAIL, _HAS_PHONE = (1 << (layouts.REACHABLE_AT + c) for c in (PUSH, EMAIL, SMS))
_digest = lru_cache(maxsize=65_536)(digest)


def pack_users(records: dict[int, bytes], shards: int) -> Packed:
    """`records` maps a number that grows with the input's order to each record."""
    packed = Packed()
    faults: list[str] = []

    def parse(row: int, record: bytes) -> _Parsed:
        try:
            parsed = _parse(row, _decode(record), faults)
        except msgspec.ValidationError as error:
            parsed = _salvage_opt_outs(row, record, error, faults)
        if faults:
            packed.problems.append(Problem(row, "; ".join(faults)[:600], applied=True))
            faults.clear()
        return parsed

    if parsed := parse_each(records.items(), parse, packed.problems):
        *numbers, ids, zones, tokens = zip(*parsed, strict=True)
        rows = np.array(numbers, np.int64).T.copy().view(USER).ravel()
        for shard, table in split_by(Table.of(rows, ids, zones, tokens), placements(ids, shards)):
            packed.messages.append(to_shard(shard, Kind.USERS, table))
    return packed


def _parse(row: int, user: User, faults: list[str]) -> _Parsed:
    key = id_of(user.id, "id")
    time = BEGINNING if user.at is None else instant(user.at, "at")
    version = NO_VERSION if user.version is None else user.version
    if user.deleted:
        return time, row, version, 0, key, b"", b""
    traits = _ALWAYS
    if user.devices:
        traits |= _HAS_DEVICE
    if user.email and not user.email.isspace():
        traits |= _HAS_EMAIL
    if user.phone and not str(user.phone).isspace():
        traits |= _HAS_PHONE
    if user.unsubscribed or user.withdrawn:
        traits |= _opt_outs(user, faults)
    if user.marketing:
        traits |= _channels(user.marketing, "marketing", faults) << layouts.MARKETING_AT
    if user.quiet_hours:
        start, end = user.quiet_hours.minutes()
        traits |= start << layouts.QUIET_START_AT | end << layouts.QUIET_END_AT
    zone = _zone(user.timezone)
    if zone is None:
        zone = b""
        faults.append(f"`timezone` {user.timezone!r:.80} is unknown, so the default is used")
    tokens = b""
    if user.preferences or user.muted:
        off, tokens = _tokens(user, faults)
        traits |= off << layouts.OFF_AT
    return time, row, version, traits, key, zone, tokens


def _salvage_opt_outs(
    row: int, record: bytes, error: msgspec.ValidationError, faults: list[str]
) -> _Parsed:
    """A fault elsewhere in a record must not keep its opt-out from taking hold."""
    try:
        user = msgspec.json.decode(record, type=_OptOuts)
    except msgspec.ValidationError:
        raise error from None
    key = id_of(user.id, "id")
    time = BEGINNING if user.at is None else instant(user.at, "at")
    if not (opt_outs := _opt_outs(user, [])):
        raise error
    faults.append(f"{cause_of(error)}; only the record's opt-outs were applied")
    version = user.version if user.version is not None and 0 <= user.version < 2**63 else NO_VERSION
    return time, row, version, opt_outs | layouts.OPT_OUTS_ONLY, key, b"", b""


def _opt_outs(user: User | _OptOuts, faults: list[str]) -> int:
    withdrawn = _channels(user.withdrawn or (), "withdrawn", faults) << layouts.WITHDRAWN_AT
    return withdrawn | (layouts.IS_UNSUBSCRIBED if user.unsubscribed else 0)


def _tokens(user: User, faults: list[str]) -> tuple[int, bytes]:
    """The channels that `*` turns off, and the tokens for every other choice."""
    tokens: set[int] = set()
    off = 0
    if preferences := user.preferences:
        if everything := preferences.get("*"):
            off = _channels([c for c, on in everything.items() if not on], "preferences", faults)
        for name, choices in preferences.items():
            if name != "*":
                for channel, on in choices.items():
                    bit = _channels((channel,), "preferences", faults)
                    if bit and on == bool(off & bit):
                        tokens.add(_digest(name, Of.TYPE) ^ (bit.bit_length() - 1))
    if muted := user.muted:
        for labels, role in ((muted.actor, Of.ACTOR), (muted.object, Of.OBJECT), (muted.topic, Of.TOPIC)):
            if labels:
                tokens.update([digest(str(label), role) for label in labels if label != ""])
    return off, struct.pack(f"<{len(tokens)}q", *sorted(tokens))


def _channels(names: Iterable[str], field: str, faults: list[str]) -> int:
    mask = 0
    for name in names:
        if bit := _channel_bit(name):
            mask |= bit
        else:
            faults.append(f"`{field}` names an unknown channel, {name!r:.40}, which is ignored")
    return mask


@lru_cache(maxsize=256)
def _channel_bit(name: str) -> int:
    spelled = name.strip().lower().replace("-", "_")
    return sum(1 << place for place, channel in enumerate(CHANNELS) if channel == spelled)


@lru_cache(maxsize=2048)
def _zone(text: str | None) -> bytes | None:
    if not text:
        return b""
    name = zone_name(text)
    return name.encode() if name else None
