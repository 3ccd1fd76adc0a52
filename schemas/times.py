"""Instants, durations and clock readings. Inside Tocsin, time is microseconds since 1970."""

import re
from datetime import UTC, datetime, timedelta

MILLISECOND = 1000
SECOND = 1000 * MILLISECOND
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

# Far outside real time, yet safe to add a duration to.
BEGINNING = -(2**62)
NEVER = 2**62

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
LATEST = (datetime(2100, 1, 1, tzinfo=UTC) - _EPOCH) // _MICROSECOND
_LONGEST = 366 * DAY
_UNITS = {"ms": MILLISECOND, "s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY}
_DURATION_PART = r"(\d{1,9}) ?(ms|[smhdw]) ?"
_CLOCK = re.compile(r"(\d{1,2}):([0-5]\d)(?::00)?")
_LOCAL = re.compile(r"\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d(:\d\d(\.\d+)?)?")


def micros(moment: datetime | float) -> int:
    """An aware datetime or epoch seconds, unchecked."""
    if isinstance(moment, datetime):
        return (moment - _EPOCH) // _MICROSECOND
    return round(moment * SECOND)


def instant(moment: datetime | float, field: str) -> int:
    """The time that a record's field states."""
    if isinstance(moment, datetime):
        time = micros(moment)
        if 0 <= time < LATEST:
            return time
        raise ValueError(f"`{field}` is {moment.isoformat()}, outside the years 1970 to 2099")
    if 0 <= moment < LATEST / SECOND:
        return micros(moment)
    raise ValueError(
        f"`{field}` is {moment}, outside the years 1970 to 2099; a number means epoch seconds"
    )


def local_reading(text: str, field: str) -> int:
    """A wall-clock date and time, counted as if the clock were in UTC."""
    try:
        if not _LOCAL.fullmatch(text):
            raise ValueError("write it like 2026-03-08T09:00, with no offset")
        reading = datetime.fromisoformat(text)
    except ValueError as error:
        raise ValueError(f"`{field}` is {text[:40]!r}: {error}") from None
    return instant(reading.replace(tzinfo=UTC), field)


def duration(text: str) -> int:
    spelled = text.strip().lower()
    if not re.fullmatch(f"(?:{_DURATION_PART})+", spelled):
        raise ValueError(f'{text!r} is not a duration such as "90s", "10m", "24h" or "7d"')
    span = sum(int(count) * _UNITS[unit] for count, unit in re.findall(_DURATION_PART, spelled))
    if span > _LONGEST:
        raise ValueError(f"{text!r} is longer than the limit of 366 days")
    return span


def minute_of_day(text: str) -> int:
    match = _CLOCK.fullmatch(text.strip())
    minute = int(match[1]) * 60 + int(match[2]) if match else -1
    if not 0 <= minute <= 24 * 60:
        raise ValueError(f'{text[:40]!r} is not a time of day such as "22:00"')
    return minute % (24 * 60)
