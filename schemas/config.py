"""tocsin.toml."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct, field

from schemas.errors import TocsinError
from schemas.times import SECOND, duration, minute_of_day
from schemas.vocabulary import CHANNELS, LANES, Channel, Lane
from schemas.zones import zone_name

T = TypeVar("T")

_TYPE_NAME = re.compile(r"\w[\w.:-]{0,127}")


class Hours(Struct, frozen=True, forbid_unknown_fields=True):
    """A daily span of local time: start included, end not."""

    start: str
    end: str

    def __post_init__(self) -> None:
        self.minutes()

    def minutes(self) -> tuple[int, int]:
        return minute_of_day(self.start), minute_of_day(self.end)


class Cap(Struct, frozen=True, forbid_unknown_fields=True):
    """At most `limit` deliveries to one user on one channel within any span of `per`."""

    limit: Annotated[int, Meta(ge=0, le=100_000)]
    per: str

    def __post_init__(self) -> None:
        span = duration(self.per)
        if span < SECOND or span % SECOND:
            raise ValueError(f"`per` is {self.per!r}, but a cap counts whole seconds")


class NotificationType(Struct, frozen=True, forbid_unknown_fields=True):
    lane: Lane
    channels: Annotated[tuple[Channel, ...], Meta(min_length=1)]
    bundle: str | None = None
    ttl: str | None = None
    caps: tuple[Cap, ...] = ()
    critical: bool = False

    def __post_init__(self) -> None:
        self.bundle_window()
        self.lifetime()
        if self.critical and self.lane != "transactional":
            raise ValueError("only a type in the transactional lane can be `critical`")
        if self.caps and self.lane == "transactional":
            raise ValueError("the transactional lane is never capped; remove `caps`")

    def bundle_window(self) -> int:
        return 0 if self.bundle is None else duration(self.bundle)

    def lifetime(self) -> int:
        default = "24h" if self.lane == "social" else "72h"
        return duration(default if self.ttl is None else self.ttl)


class LaneSettings(Struct, frozen=True, forbid_unknown_fields=True):
    caps: tuple[Cap, ...] | None = None


class SmsSettings(Struct, frozen=True, forbid_unknown_fields=True):
    campaign_hours: Hours = Hours("09:00", "20:00")


class Config(Struct, frozen=True, forbid_unknown_fields=True):
    types: dict[str, NotificationType] = field(default_factory=dict)
    lanes: dict[Lane, LaneSettings] = field(default_factory=dict)
    channels: dict[Literal["sms"], SmsSettings] = field(default_factory=dict)
    default_timezone: str = "UTC"
    release_spread: str = "10m"
    unknown_user_grace: str = "30s"
    shards: Annotated[int, Meta(ge=1, le=4096)] = 128

    def __post_init__(self) -> None:
        for name in ("release_spread", "unknown_user_grace"):
            try:
                duration(getattr(self, name))
            except ValueError as error:
                raise ValueError(f"`{name}`: {error}") from None
        if zone_name(self.default_timezone) is None:
            raise ValueError(f"`default_timezone`: {self.default_timezone!r} is not an IANA name")
        if self.lane_caps("transactional"):
            raise ValueError("[lanes.transactional]: this lane is never capped; remove `caps`")
        for name in self.types:
            if not _TYPE_NAME.fullmatch(name):
                raise ValueError(f"[types.{name}]: a name is up to 128 letters, digits and _ . : -")

    def lane_caps(self, lane: Lane) -> tuple[Cap, ...]:
        caps = self.lanes.get(lane, LaneSettings()).caps
        if caps is not None:
            return caps
        return (Cap(3, "24h"),) if lane == "campaign" else ()

    def campaign_sms_hours(self) -> Hours:
        return self.channels.get("sms", SmsSettings()).campaign_hours


def parse_config(text: str) -> Config:
    """Raises ValueError, naming the table at fault."""
    document = tomllib.loads(text)
    # msgspec does not name a mapping's key in its errors, so check each table by itself first.
    for section, kind, names in (
        ("types", NotificationType, None),
        ("lanes", LaneSettings, LANES),
        ("channels", SmsSettings, ("sms",)),
    ):
        for name, table in _convert(document.get(section, {}), dict, f"[{section}]: ").items():
            if names and name not in names:
                raise ValueError(f"[{section}.{name}]: expected one of {', '.join(names)}")
            _convert(table, kind, f"[{section}.{name}]: ")
    config = _convert(document, Config, "")
    if not config.types:
        raise ValueError("it defines no notification type; add a [types.<name>] table")
    return config


def load_config(path: Path) -> Config:
    try:
        return parse_config(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise TocsinError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise TocsinError(f"{path}: {error}") from None


def _convert(value: Any, kind: type[T], place: str) -> T:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        cause = str(error).replace("`$.", "`")
        if cause.startswith("Invalid enum value"):
            cause += f"; expected one of {', '.join(LANES if '`lane`' in cause else CHANNELS)}"
        raise ValueError(place + cause) from None
