"""A LaserScan or PointCloud2 as returns in the base frame."""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import FloatArray
from pf_localization.geometry.se2_kernels import TAU, cos_sin
from pf_localization.inputs.lidar.point_times import NO_TIMES, TIME_FIELDS, read_point_times
from pf_localization.inputs.message_fields import Message, stamp_ns
from pf_localization.kernels import kernel
from pf_localization.limits import MAX_BEAMS, MAX_CLOUD_POINTS, MAX_LIDARS
from pf_localization.models.scan import MAX_RANGE
from pf_localization.parameters import Parameters

MIN_RANGE = 0.01  # m; drivers write 0 or a few millimetres for no return
CLOUD_BEAMS = 720
FLOOR_BAND = 0.2  # of the lidar's height: a beam that ends lower may have met the floor
MIN_HEIGHT = 0.05  # m; with the lidar lower in the base frame, that frame is not on the floor
# PointField's datatypes. The last two are 64-bit integers, which newer distributions add.
_FIELD_TYPES = {5: "i4", 6: "u4", 7: "f4", 8: "f8", 9: "i8", 10: "u8"}


@dataclass(eq=False, slots=True)
class LaserSweep:
    ranges: NDArray[np.float32]
    angles: tuple[float, float]  # the first, and the increment
    limits: tuple[float, float]  # m; a return lies strictly between
    duration: float  # s from the first beam to the last, as the message claims
    delay: float = 0.0  # s from the stamp to the first beam

    @property
    def readings(self) -> NDArray[np.float32]:
        return self.ranges

    @property
    def circle(self) -> float:
        """The share of a full turn that the beams cover."""
        return min(abs(self.angles[1]) * len(self.ranges) / TAU, 1.0)

    def returns(self, mounting: FloatArray) -> FloatArray:
        """As in `TimedScan`, less those on the floor. `mounting` is (3, 4), in the base frame."""
        return _place_beams(self.ranges, self.angles, self.limits, mounting)


@dataclass(eq=False, slots=True)
class CloudSweep:
    points: NDArray[np.float32]  # (3, N) in the sensor's frame
    heights: tuple[float, float]  # m above the base
    limits: tuple[float, float]
    shares: NDArray[np.float32] = field(default_factory=lambda: NO_TIMES.shares)
    delay: float = 0.0
    duration: float = 0.0
    circle: float = 0.0  # a point's direction says nothing about its time

    @property
    def readings(self) -> NDArray[np.float32]:
        return self.points

    def returns(self, mounting: FloatArray) -> FloatArray:
        """The nearest point of the height band in each direction."""
        return _nearest_in_band(self.points, self.shares, self.heights, self.limits, mounting)


Sweep = LaserSweep | CloudSweep


def read_laser_scan(message: Message, parameters: Parameters) -> LaserSweep:
    count = len(message.ranges)
    if not 0 < count <= MAX_BEAMS:
        raise LocalizationError(f"it has {count:,} beams, not 1 to {MAX_BEAMS:,}")
    first, increment = float(message.angle_min), float(message.angle_increment)
    if increment == 0 and count > 1:
        increment = (message.angle_max - first) / (count - 1)
    if not (abs(first) <= 2 * TAU and 0 < abs(increment) * count <= 2 * TAU):
        raise LocalizationError(f"its angles ({first:.3g} rad, by {increment:.3g}) make no sweep")
    limits = _range_limits(parameters, message.range_min, message.range_max)
    ranges = np.array(message.ranges, dtype=np.float32)
    return LaserSweep(ranges, (first, increment), limits, message.time_increment * (count - 1))


def read_point_cloud(message: Message, parameters: Parameters) -> CloudSweep:
    height, width = message.height, message.width
    if height * width > MAX_CLOUD_POINTS:
        raise LocalizationError(f"it has {height * width:,} points, over {MAX_CLOUD_POINTS:,}")
    fields = {each.name: each for each in message.fields if each.datatype in _FIELD_TYPES}
    if not all(name in fields and "f" in _FIELD_TYPES[fields[name].datatype] for name in "xyz"):
        raise LocalizationError("it has no floating-point fields x, y and z")
    points, times = np.empty((3, height, width), np.float32), NO_TIMES
    for axis, name in enumerate("xyz" if points.size else ""):
        with np.errstate(over="ignore", invalid="ignore"):
            points[axis] = _column(message, fields[name])
    points = points.reshape(3, -1)
    timed = next((fields[name] for name in TIME_FIELDS if name in fields), None)
    if timed and points.size:
        measured = np.isfinite(points[0]) & (points[0] != 0)
        stamp = stamp_ns(message.header) / 1e9
        times = read_point_times(_column(message, timed).ravel(), measured, stamp)
    heights = (parameters.cloud_min_height, parameters.cloud_max_height)
    return CloudSweep(points, heights, _range_limits(parameters, 0.0, 0.0), *times)


def _column(cloud: Message, point_field: Message) -> NDArray[Any]:
    """(height, width): one field of every point, in place."""
    shape = (cloud.height, cloud.width)
    strides = (max(cloud.row_step, cloud.width * cloud.point_step), cloud.point_step)
    kind = (">" if cloud.is_bigendian else "<") + _FIELD_TYPES[point_field.datatype]
    try:
        return np.ndarray(shape, kind, cloud.data, point_field.offset, strides)
    except (TypeError, ValueError) as error:
        raise LocalizationError(f"its data is too short for {shape[0]} x {shape[1]}") from error


def _range_limits(parameters: Parameters, shortest: float, longest: float) -> tuple[float, float]:
    return _tightest((shortest, parameters.laser_min_range), (longest, parameters.laser_max_range))


@lru_cache(MAX_LIDARS)
def _tightest(lows: tuple[float, float], highs: tuple[float, float]) -> tuple[float, float]:
    """Unset limits, 0 or NaN, do not count."""
    return (
        float(max([MIN_RANGE, *(low for low in lows if 0 < low < MAX_RANGE)])),
        # Drivers write range_max for no return, and rounding can leave it a little short.
        float(min([MAX_RANGE, *(high for high in highs if high > 0)])) * (1 - 1e-3),
    )


@kernel
def _place_beams(
    ranges: NDArray[np.float32],
    angles: tuple[float, float],
    limits: tuple[float, float],
    m: FloatArray,
) -> FloatArray:
    returns, count = np.empty((len(ranges), 3)), 0
    floor = FLOOR_BAND * m[2, 3] if m[2, 3] >= MIN_HEIGHT else -math.inf
    for beam in range(len(ranges)):
        reach = float(ranges[beam])
        if not limits[0] < reach < limits[1]:
            continue
        cos, sin = cos_sin(angles[0] + beam * angles[1])
        if m[2, 3] + reach * (m[2, 0] * cos + m[2, 1] * sin) < floor:
            continue
        returns[count, 0] = m[0, 3] + reach * (m[0, 0] * cos + m[0, 1] * sin)
        returns[count, 1] = m[1, 3] + reach * (m[1, 0] * cos + m[1, 1] * sin)
        returns[count, 2] = beam / max(len(ranges) - 1, 1)
        count += 1
    return returns[:count]


@kernel
def _nearest_in_band(
    points: NDArray[np.float32],
    shares: NDArray[np.float32],
    heights: tuple[float, float],
    limits: tuple[float, float],
    m: FloatArray,
) -> FloatArray:
    """The returns come in the order of their angles."""
    ends, ranges = np.empty((CLOUD_BEAMS, 3)), np.empty(CLOUD_BEAMS)
    for beam in range(CLOUD_BEAMS):
        ranges[beam] = limits[1]
    for i in range(points.shape[1]):
        x, y, z = points[0, i], points[1, i], points[2, i]
        if not heights[0] <= m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3] <= heights[1]:
            continue
        ahead, left = (
            m[0, 0] * x + m[0, 1] * y + m[0, 2] * z,
            m[1, 0] * x + m[1, 1] * y + m[1, 2] * z,
        )
        reach, share = math.sqrt(ahead * ahead + left * left), shares[i] if len(shares) else 0.0
        if limits[0] < reach < limits[1] and 0 <= share <= 1:
            beam = int((math.atan2(left, ahead) / TAU + 0.5) * CLOUD_BEAMS) % CLOUD_BEAMS
            if reach < ranges[beam]:
                ends[beam, 0], ends[beam, 1], ends[beam, 2] = m[0, 3] + ahead, m[1, 3] + left, share
                ranges[beam] = reach
    count = 0
    for beam in range(CLOUD_BEAMS):
        if ranges[beam] < limits[1]:
            for part in range(3):
                ends[count, part] = ends[beam, part]
            count += 1
    return ends[:count]
