"""Turning what a caller passes into numbers that kernels can take, or a clear error."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pf_localization.errors import LocalizationError
from pf_localization.limits import MAX_COORDINATE

MAX_COUNT = 2**31 - 1


def as_array(values: Any, what: str) -> NDArray[np.float64]:
    try:
        return np.asarray(values, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise LocalizationError(f"{what} must be numbers: {error}") from None


def as_table(values: Any, columns: int, what: str) -> NDArray[np.float64]:
    table = as_array(values, what)
    if table.shape == (0,):
        return table.reshape(0, columns)
    if table.ndim != 2 or table.shape[1] != columns:
        raise LocalizationError(f"{what} must have shape (N, {columns}), not {table.shape}")
    return table


def as_vector(values: Any, count: int, what: str) -> NDArray[np.float64]:
    """Exactly `count` numbers in a row: NumPy would silently spread any other shape."""
    array = as_array(values, what)
    if array.shape != (count,):
        raise LocalizationError(f"{what} must be {count} numbers, not of shape {array.shape}")
    return array


def as_each(values: Any, count: int, what: str) -> NDArray[np.float64]:
    """A number for each of `count` samples, or one for all."""
    array = as_array(values, what)
    return as_vector(array, count, what) if array.ndim else array


def as_numbers(values: Any, count: int, what: str) -> tuple[float, ...]:
    """Exactly `count` numbers, each of a size that a place on Earth can have."""
    numbers = tuple(as_vector(values, count, what).tolist())
    if not math.hypot(*numbers) < 2 * MAX_COORDINATE:
        raise LocalizationError(f"{what} ({', '.join(f'{n:.3g}' for n in numbers)}) is not usable")
    return numbers


def as_pose(values: Any, what: str) -> tuple[float, float, float]:
    x, y, yaw = as_numbers(values, 3, what)
    return x, y, yaw


def as_count(value: object, what: str, least: int = 1) -> int:
    whole = (int, np.integer)
    if isinstance(value, bool) or not isinstance(value, whole) or not least <= value <= MAX_COUNT:
        raise LocalizationError(f"{what} must be a whole number from {least} to {MAX_COUNT}")
    return int(value)


def require(value: object, kinds: type | tuple[type, ...], what: str) -> None:
    if not isinstance(value, kinds):
        raise LocalizationError(f"expected {what}, not {type(value).__name__}")


def require_function(value: object, what: str) -> None:
    if not callable(value):
        raise LocalizationError(f"{what} must be a function")


def require_rng(rng: object) -> None:
    require(rng, np.random.Generator, "a Generator, as from numpy.random.default_rng()")
