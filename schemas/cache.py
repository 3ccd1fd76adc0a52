"""Where things that can be made again are kept between runs."""

import os
import tempfile
from pathlib import Path


def cache_folder(*parts: str) -> Path:
    try:
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        folder = home.joinpath("tocsin", *parts)
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, RuntimeError):  # A container's user often has no home to write in.
        return Path(tempfile.mkdtemp(prefix="tocsin-"))
    return folder
