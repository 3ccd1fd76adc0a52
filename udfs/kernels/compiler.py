"""Numba settings that every kernel shares."""

import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numpy as np

from schemas.cache import cache_folder

# PyFlink's worker replaces `print`, and Numba insists on finding it in the module it names.
setattr(sys.modules[print.__module__], print.__name__, print)

import numba  # noqa: E402


def _cache_folder() -> Path:
    # Numba notices a change in a kernel's own file but not in one that it calls,
    # so the folder is named after all of them.
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return cache_folder("kernels", hashlib.sha256(sources).hexdigest()[:16])


_CACHE = _cache_folder()

int64 = cast(Callable[[Any], int], np.int64)
"""Numba compiles a helper again for each literal or narrower integer that it is given."""


def is_first_run() -> bool:
    return not any(_CACHE.glob("*/decide.*"))


def _compile(function: Callable[..., Any], **options: bool) -> Callable[..., Any]:
    others, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_CACHE)
    try:
        return numba.njit(no_cfunc_wrapper=True, error_model="numpy", **options)(function)
    finally:
        numba.config.CACHE_DIR = others


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A loop over a batch, called from Python."""
    return _compile(function, cache=True, nogil=True)


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """A step that only kernels call. It may not allocate, which spares it reference counting."""
    return _compile(function, _nrt=False, no_cpython_wrapper=True)
