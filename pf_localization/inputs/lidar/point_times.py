"""When each point of a cloud was measured. Drivers differ in the field, its unit and its zero."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

TIME_FIELDS = ("t", "time", "timestamp", "time_stamp", "offset_time", "stamps")
UNITS = (1.0, 1e-3, 1e-6, 1e-9)  # s
MAX_SWEEP = 0.6  # s; no lidar turns more slowly


class PointTimes(NamedTuple):
    shares: NDArray[np.float32]  # of the sweep, for each point; empty if the cloud has no times
    delay: float = 0.0  # s from the stamp to the first point
    duration: float = 0.0  # s from the first point to the last


NO_TIMES = PointTimes(np.empty(0, np.float32))


def read_point_times(values: NDArray[Any], measured: NDArray[np.bool_], stamp: float) -> PointTimes:
    """From a time field's values. Only those of `measured` points count: others are padding."""
    valid = values[measured & np.isfinite(values)]
    if not len(valid):
        return NO_TIMES
    first, spread = float(valid.min()), float(valid.max()) - float(valid.min())
    unit = next((unit for unit in UNITS if spread * unit <= MAX_SWEEP), None)
    # The epoch in 32 bits has no digits left for the sweep.
    if unit is None or spread <= 4 * abs(float(np.spacing(valid.min()))):
        return NO_TIMES
    # Times count from the stamp or the epoch. On a clock of their own, they begin at the stamp.
    delay = min(first * unit, first * unit - stamp, key=abs)
    with np.errstate(over="ignore", invalid="ignore"):
        shares = ((values - first) / spread).astype(np.float32)
    return PointTimes(shares, delay if abs(delay) <= MAX_SWEEP else 0.0, spread * unit)
