"""The bags' calibrations side by side, and which of them differ from the rest of the fleet."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import median
from typing import Any, NamedTuple

from pf_localization.geometry.se2 import wrap_angle

SPREADS = 7.5  # median absolute deviations, which is five sigma, beyond which a value stands out


class Quantity(NamedTuple):
    name: str
    unit: str
    factor: float  # from SI
    tolerance: float  # in `unit`; a smaller difference is not worth a look


CLOCK = Quantity("clock offset", "ms", 1e3, 15)
X, Y = Quantity("x", "mm", 1e3, 20), Quantity("y", "mm", 1e3, 20)
YAW = Quantity("yaw", "°", 180 / math.pi, 0.7)
SCALE = Quantity("distance error", "%", 100, 2)
TURN_SCALE = Quantity("turn error", "%", 100, 3)
VEER = Quantity("veer", "°/m", 180 / math.pi, 0.5)


class Comparison(NamedTuple):
    sensor: str  # "lidar FRAME" or "odometry"
    quantity: Quantity
    values: dict[int, float]  # in the quantity's unit, by the bag's index
    usual: float
    unusual: set[int]


def compare(calibrations: Sequence[Mapping[str, Any] | None]) -> list[Comparison]:
    """One comparison for each quantity that some bag showed. Lidars are matched by their frame."""
    series: defaultdict[tuple[str, Quantity], dict[int, float]] = defaultdict(dict)
    for bag, calibration in enumerate(calibrations):
        for sensor, quantity, value in _readings(calibration or {}):
            if value is not None:
                values = series[sensor, quantity]
                if quantity is YAW and values:  # a rear lidar's readings lie on both sides of ±180°
                    first = next(iter(values.values())) / YAW.factor
                    value = first + wrap_angle(value - first)
                values[bag] = value * quantity.factor
    comparisons = []
    for (sensor, quantity), values in sorted(series.items()):
        usual = median(values.values())
        gaps = {bag: abs(value - usual) for bag, value in values.items()}
        limit = max(quantity.tolerance, SPREADS * median(gaps.values()))
        unusual = {bag for bag, gap in gaps.items() if gap > limit}
        comparisons.append(Comparison(sensor, quantity, values, usual, unusual))
    return comparisons


def _readings(calibration: Mapping[str, Any]) -> Iterator[tuple[str, Quantity, float | None]]:
    for frame, lidar in calibration.get("lidars", {}).items():
        yield f"lidar {frame}", CLOCK, lidar["clock_offset_s"]
        for quantity, value in zip((X, Y, YAW), lidar["mounting"] or (), strict=False):
            yield f"lidar {frame}", quantity, value
    odometry = calibration.get("odometry") or {}
    for quantity, key in ((SCALE, "scale"), (TURN_SCALE, "turn_scale")):
        if odometry.get(key) is not None:
            yield "odometry", quantity, odometry[key] - 1
    yield "odometry", VEER, odometry.get("veer_rad_per_m")
