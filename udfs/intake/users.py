"""User records, reduced to what the rules need. Addresses go no further than this."""

import struct
from collections.abc import Iterable
from functools import lru_cache

import msgspec
import numpy as np

from schemas.inputs import Id, Instant, QuietHours, User, Version
from schemas.times import BEGINNING, minute_of_day
from schemas.vocabulary import CHANNELS
from schemas.zones import zone_name
from udfs.digests import Of, digest, placements
from udfs.intake.batch import NOWHERE, Batch, Parsed, Part, integers
from udfs.kernels import layouts
from udfs.kernels.layouts import EMAIL, IN_APP, NO_VERSION, PUSH, SMS, USER, Array
from udfs.messages import Kind
from udfs.table import Table


class _OptOuts(msgspec.Struct):
    id: Id
    at: Instant | None = None
    version: Version | None = None
    deleted: bool | None = None
    unsubscribed: bool | None = None
    withdrawn: tuple[str, ...] | None = None


_decode = msgspec.json.Decoder(User).decode
_decode_opt_outs = msgspec.json.Decoder(_OptOuts).decode
_type_digest = lru_cache(maxsize=4096)(lambda name: digest(name, Of.TYPE))


def parse_users(records: dict[int, bytes], shards: int) -> Parsed:
    batch = Batch(records, _decode, User(0))
    ids, rows = _identified(batch)
    traits = rows["traits"]
    traits |= layouts.EXISTS | 1 << (layouts.REACHABLE_AT + IN_APP)
    for field, channel in (("devices", PUSH), ("email", EMAIL), ("phone", SMS)):
        traits |= batch.has(field) * (1 << (layouts.REACHABLE_AT + channel))
    traits |= _channel_masks(batch, "marketing") << layouts.MARKETING_AT
    traits |= integers(batch.by_value("quiet_hours", _quiet_hours, 0))
    zones = batch.by_value("timezone", _zone, b"")
    tokens = [b""] * len(ids)
    choosy = np.flatnonzero(batch.has("preferences") | batch.has("muted"))
    off = [0] * len(choosy)
    for number, place in enumerate(choosy.tolist()):
        faults: list[str] = []
        off[number], tokens[place] = _tokens(batch.records[place], faults)
        if faults:
            batch.warn(place, faults)
    traits[choosy] |= integers(off) << layouts.OFF_AT
    traits[batch.has("deleted")] = 0
    if batch.refused:
        _salvage_opt_outs(batch, ids, rows)
    places = np.where(batch.usable(), placements(ids, shards), NOWHERE)
    return Parsed({Kind.USERS: Part(Table.of(rows, ids, zones, tokens), places)}, batch.problems())


def _identified(batch: Batch) -> tuple[list[bytes], Array]:
    """Ids, and rows that say when, and with which opt-outs."""
    ids = batch.ids("id")
    rows: Array = np.zeros(len(ids), USER)
    rows["time"], rows["order"] = batch.instants("at", BEGINNING), batch.rows
    rows["version"] = [
        NO_VERSION if version is None else version for version in batch.column("version")
    ]
    rows["traits"] = _channel_masks(batch, "withdrawn") << layouts.WITHDRAWN_AT
    rows["traits"] |= batch.has("unsubscribed") * layouts.IS_UNSUBSCRIBED
    return ids, rows


def _salvage_opt_outs(batch: Batch, ids: list[bytes], rows: Array) -> None:
    """A fault elsewhere in a record must not keep its opt-out or deletion from taking hold."""
    places = sorted(batch.refused)
    again = Batch({int(batch.rows[p]): batch.raw[p] for p in places}, _decode_opt_outs, _OptOuts(0))
    salvaged_ids, salvaged = _identified(again)
    deleted = again.has("deleted")
    worth_it = again.usable() & (deleted | (salvaged["traits"] != 0))
    salvaged["traits"] = np.where(deleted, 0, salvaged["traits"] | layouts.OPT_OUTS_ONLY)
    for number in np.flatnonzero(worth_it).tolist():
        place = places[number]
        ids[place], rows[place] = salvaged_ids[number], salvaged[number]
        batch.warned[place] = [batch.refused.pop(place), "only the record's opt-outs were applied"]


def _tokens(user: User, faults: list[str]) -> tuple[int, bytes]:
    """The channels that `*` turns off, and the tokens for every other choice."""
    tokens: set[int] = set()
    off = 0
    if preferences := user.preferences:
        if everything := preferences.get("*"):
            off = _channels(
                [c for c, on in everything.items() if on is False], "preferences", faults
            )
        for name, choices in preferences.items():
            for channel, on in choices.items() if choices and name != "*" else ():
                bit = _channels((channel,), "preferences", faults)
                if bit and on is bool(off & bit):
                    tokens.add(_type_digest(name) ^ (bit.bit_length() - 1))
    if muted := user.muted:
        for labels, role in (
            (muted.actor, Of.ACTOR),
            (muted.object, Of.OBJECT),
            (muted.topic, Of.TOPIC),
        ):
            if labels:
                tokens.update([digest(str(label), role) for label in labels if label != ""])
    return off, struct.pack(f"<{len(tokens)}q", *sorted(tokens))


def _channel_masks(batch: Batch, field: str) -> Array:
    def mask(names: tuple[str, ...] | None, faults: list[str]) -> int:
        return _channels(names or (), field, faults)

    return integers(batch.by_value(field, mask, 0))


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


def _quiet_hours(hours: QuietHours | None, _: list[str]) -> int:
    if hours is None:
        return 0
    try:
        start, end = minute_of_day(hours.start), minute_of_day(hours.end)
    except ValueError as error:
        raise ValueError(f"`quiet_hours`: {error}") from None
    return start << layouts.QUIET_START_AT | end << layouts.QUIET_END_AT


def _zone(text: str | None, faults: list[str]) -> bytes:
    name = zone_name(text) if text else ""
    if name is None:
        faults.append(f"`timezone` {text!r:.80} is unknown, so the default is used")
    return (name or "").encode()
