"""How the hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.core.registry import CPUDispatcher

from pf_localization.kernel_cache import cache_of

F = TypeVar("F", bound=Callable[..., Any])

# Reordering sums lets loops vectorise. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: F) -> F:
    """Compile on first use, for this CPU, and cache the result on disk."""
    compiled: Any = njit(**_OPTIONS)(function)
    compiled._cache = cache_of(function, _OPTIONS)
    return cast(F, compiled)


class _Helper(CPUDispatcher):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """The compiled code has no entry for Python, and Numba would crash for the lack of one."""
        return self.py_func(*args, **kwargs)


def helper(function: F) -> F:
    """A function for kernels to call. It cannot allocate, and Python runs it uncompiled.

    So it compiles faster, and counts no references, which would cost more than its arithmetic.
    """
    options = {**_OPTIONS, "no_cpython_wrapper": True, "_nrt": False, "forceinline": True}
    compiled = njit(**options)(function)
    if isinstance(compiled, CPUDispatcher):  # it is not under NUMBA_DISABLE_JIT
        compiled.__class__ = _Helper
    return cast(F, compiled)


@helper
def exp(x: float) -> float:
    """eˣ for x ≤ 0, to 1e-6 down to e⁻⁴⁰, and never below e⁻³⁰⁰. Unlike libm's, this vectorises."""
    y = max(x, -300.0) * (1 / 512)
    y = 1 + y * (1 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * (1 / 120 + y * (1 / 720))))))
    for _ in range(9):
        y *= y
    return y
