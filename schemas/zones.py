"""Time zones from the pinned tzdata package, so that every machine decides alike."""

from functools import cache
from importlib import resources
from zoneinfo import ZoneInfo


@cache
def _names() -> dict[str, str]:
    listed = resources.files("tzdata").joinpath("zones").read_text(encoding="ascii")
    return {name.lower(): name for name in listed.split()}


def zone_name(text: str) -> str | None:
    """The IANA spelling of a zone's name, or None if there is no such zone."""
    return _names().get(text.strip().lower())


@cache
def load_zone(name: str) -> ZoneInfo:
    with resources.files("tzdata.zoneinfo").joinpath(name).open("rb") as file:
        return ZoneInfo.from_file(file, key=name)
