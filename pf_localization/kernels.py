"""How the hot loops are compiled."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit

F = TypeVar("F", bound=Callable[..., Any])

# Reordering sums lets loops vectorise. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


@cache
def _sources_digest() -> str:
    """Of the files from which kernels take helpers and constants."""
    here = Path(__file__)
    layers = ("smc", "geometry", "maps", "models")
    files = [here, *sorted(path for layer in layers for path in here.with_name(layer).glob("*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:8]


def kernel(function: F) -> F:
    """Compile on first use, for this CPU, and cache the result on disk.

    Numba caches beside the source or, where that is read-only, in the user's cache folder.
    """
    # Numba would miss an edit to a helper in another file. The name is part of its cache's key.
    function.__qualname__ += "_" + _sources_digest()
    try:
        return cast(F, njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # no folder is writable: compile at every start
        return cast(F, njit(**_OPTIONS)(function))


def helper(function: F) -> F:
    """A function for kernels alone: Python must never call it, and it cannot allocate.

    So it compiles faster, and counts no references, which would cost more than its arithmetic.
    """
    options = {**_OPTIONS, "no_cpython_wrapper": True, "_nrt": False, "forceinline": True}
    return cast(F, njit(**options)(function))


@helper
def exp(x: float) -> float:
    """eˣ for x ≤ 0, to 1e-6 down to e⁻⁴⁰, and never below e⁻³⁰⁰. Unlike libm's, this vectorises."""
    y = max(x, -300.0) * (1 / 512)
    y = 1 + y * (1 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * (1 / 120 + y * (1 / 720))))))
    for _ in range(9):
        y *= y
    return y
