"""How the hot loops are compiled."""

from collections.abc import Callable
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


def kernel(function: F) -> F:
    """Compile on first use, for this CPU, and cache the result on disk.

    Numba caches beside the source or, where that is read-only, in the user's cache folder.
    """
    return cast(F, njit(cache=True, **_OPTIONS)(function))


def helper(function: F) -> F:
    """A function for kernels alone: Python must never call it, and it cannot allocate.

    So it compiles faster, and counts no references, which would cost more than its arithmetic.
    """
    options = {**_OPTIONS, "no_cpython_wrapper": True, "_nrt": False, "forceinline": True}
    return cast(F, njit(**options)(function))
