"""Checking what a caller asks of a replay, before any work is done."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import Pose
from pf_localization.limits import MAX_COORDINATE
from pf_localization.parameters import Parameters
from pf_localization.replay.bag import Bag

DEFAULT_SEED = 0


def given_parameters(parameters: Mapping[str, Any] | None, seed: int | None) -> dict[str, Any]:
    """The values that the caller set, by their ROS names, and always a fixed seed."""
    if not isinstance(parameters, Mapping | None):
        raise LocalizationError(
            f"parameters must be a dict of values by name, not {type(parameters).__name__}"
        )
    if not (seed is None or (isinstance(seed, Integral) and int(seed) >= 0)):
        raise LocalizationError(f"--seed must be a whole number from 0, not {seed!r}")
    given = dict(parameters or {}) | ({} if seed is None else {"random_seed": int(seed)})
    settings = Parameters().updated(given)
    checked = {name: settings.get(name) for name in given}
    return checked if settings.random_seed >= 0 else checked | {"random_seed": DEFAULT_SEED}


def start_pose(pose: Any) -> Pose | None:
    if pose is None:
        return None
    values = pose.tolist() if isinstance(pose, np.ndarray) else pose
    if isinstance(values, tuple | list) and len(values) == 3:
        x, y, yaw = (_number("--initial-pose", value) for value in values)
        if all(abs(value) < MAX_COORDINATE for value in (x, y, yaw)):
            return x, y, yaw
    raise LocalizationError(f"--initial-pose must be x, y and yaw, in m and rad, not {values}")


def span_ns(bag: Bag, start: float, duration: float | None) -> tuple[int, int]:
    """The record times to replay: from the first, and up to the second."""
    length = (bag.last_ns - bag.first_ns) / 1e9
    start = _number("--start", start)
    duration = math.inf if duration is None else _number("--duration", duration)
    if not 0 <= start <= length:
        raise LocalizationError(f"--start must lie within the bag's {length:.1f} s, not at {start}")
    if not duration > 0:
        raise LocalizationError(f"--duration must be positive, not {duration}")
    start_ns = bag.first_ns + round(start * 1e9)
    return start_ns, min(start_ns + round(min(duration, length + 1) * 1e9), bag.last_ns + 1)


def _number(option: str, value: object) -> float:
    if not isinstance(value, Real):
        raise LocalizationError(f"{option} takes numbers, not {value!r}")
    try:
        return float(value)
    except OverflowError:
        return math.inf
