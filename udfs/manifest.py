"""What a shard's state says of itself, checked whenever the shard is opened."""

import msgspec

from schemas.config import Config, NotificationType
from schemas.errors import TocsinError
from schemas.vocabulary import Lane
from udfs.store import Store

_KEY = "manifest"


class _Manifest(msgspec.Struct):
    lane: Lane
    shards: int
    types: dict[str, NotificationType]


def reconcile(store: Store, lane: Lane, config: Config) -> Config:
    """The config to run with: a type that has left it or its lane finishes under its last rules."""
    current = {name: kind for name, kind in config.types.items() if kind.lane == lane}
    manifest = _Manifest(lane, config.shards, current)
    if stored := store.pages.get(_KEY):
        before = msgspec.json.decode(stored, type=_Manifest)
        for name in ("lane", "shards"):
            if getattr(before, name) != getattr(manifest, name):
                raise TocsinError(
                    f"this state was written with {name} = {getattr(before, name)},"
                    f" and cannot be restored with {name} = {getattr(manifest, name)}"
                )
        manifest.types = before.types | current
    store.pages[_KEY] = msgspec.json.encode(manifest)
    return msgspec.structs.replace(config, types=config.types | manifest.types)
