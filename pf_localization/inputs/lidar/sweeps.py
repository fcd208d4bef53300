"""A LaserScan or PointCloud2 as beams in the base frame."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import FloatArray
from pf_localization.geometry.se2_kernels import TAU, cos_sin
from pf_localization.inputs.messages import Message
from pf_localization.kernels import kernel
from pf_localization.limits import MAX_BEAMS, MAX_CLOUD_POINTS
from pf_localization.models.scan import MAX_RANGE, Scan
from pf_localization.parameters import Parameters

MIN_RANGE = 0.01  # m; drivers write 0 or a few millimetres for no return
CLOUD_BEAMS = 720
_FIELD_TYPES = {7: "f4", 8: "f8"}  # PointField.FLOAT32 and FLOAT64


@dataclass(frozen=True, eq=False)
class LaserSweep:
    ranges: NDArray[np.float32]
    angles: tuple[float, float]  # the first, and the increment
    limits: tuple[float, float]  # m; a return lies strictly between
    duration: float  # s from the first beam to the last, as the message claims

    def to_scan(self, mounting: FloatArray, path: FloatArray) -> Scan:
        """Place the beams.

        Args:
            mounting: (3, 4), the lidar in the base frame.
            path: (K, 3), K ≥ 2: where the base was as the beams were measured, at even steps
                from the first beam to the last, relative to where it was at the stamp.
        """
        return Scan(_place_beams(self.ranges, self.angles, self.limits, mounting, path))


@dataclass(frozen=True, eq=False)
class CloudSweep:
    points: NDArray[np.float32]  # (3, N) in the sensor's frame
    heights: tuple[float, float]  # m above the base
    limits: tuple[float, float]
    duration: float = 0.0

    def to_scan(self, mounting: FloatArray, path: FloatArray) -> Scan:
        """The nearest point of the height band in each direction. A cloud is taken as instant."""
        nearest = _nearest_in_band(self.points, self.heights, self.limits, mounting)
        return Scan.from_points(nearest, (mounting[0, 3], mounting[1, 3]))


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
    height, width, step = message.height, message.width, message.point_step
    if height * width > MAX_CLOUD_POINTS:
        raise LocalizationError(f"it has {height * width:,} points, over {MAX_CLOUD_POINTS:,}")
    fields = {field.name: field for field in message.fields if field.datatype in _FIELD_TYPES}
    if not {"x", "y", "z"} <= fields.keys():
        raise LocalizationError("it has no floating-point fields x, y and z")
    points = np.empty((3, height, width), np.float32)
    strides = (max(message.row_step, width * step), step)
    for axis, name in enumerate("xyz" if points.size else ""):
        field = fields[name]
        kind = (">" if message.is_bigendian else "<") + _FIELD_TYPES[field.datatype]
        try:
            column = np.ndarray((height, width), kind, message.data, field.offset, strides)
        except (TypeError, ValueError) as error:
            raise LocalizationError(f"its data is too short for {height} x {width}") from error
        with np.errstate(over="ignore", invalid="ignore"):
            points[axis] = column
    heights = (parameters.cloud_min_height, parameters.cloud_max_height)
    return CloudSweep(points.reshape(3, -1), heights, _range_limits(parameters, 0.0, 0.0))


def _range_limits(parameters: Parameters, shortest: float, longest: float) -> tuple[float, float]:
    """The tightest of the message's and the parameters'. Unset ones, 0 or NaN, do not count."""
    lows = (shortest, parameters.laser_min_range)
    highs = (longest, parameters.laser_max_range)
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
    mounting: FloatArray,
    path: FloatArray,
) -> FloatArray:
    beams = np.empty((len(ranges), 4))
    count = 0
    legs_per_beam = (len(path) - 1) / max(len(ranges) - 1, 1)
    for beam in range(len(ranges)):
        reach = float(ranges[beam])
        if not limits[0] < reach < limits[1]:
            continue
        cos, sin = cos_sin(angles[0] + beam * angles[1])
        end_x = mounting[0, 3] + reach * (mounting[0, 0] * cos + mounting[0, 1] * sin)
        end_y = mounting[1, 3] + reach * (mounting[1, 0] * cos + mounting[1, 1] * sin)
        leg = min(int(beam * legs_per_beam), len(path) - 2)
        late = beam * legs_per_beam - leg
        x = path[leg, 0] + late * (path[leg + 1, 0] - path[leg, 0])
        y = path[leg, 1] + late * (path[leg + 1, 1] - path[leg, 1])
        cos, sin = cos_sin(path[leg, 2] + late * (path[leg + 1, 2] - path[leg, 2]))
        beams[count, 0] = x + cos * end_x - sin * end_y
        beams[count, 1] = y + sin * end_x + cos * end_y
        beams[count, 2] = x + cos * mounting[0, 3] - sin * mounting[1, 3]
        beams[count, 3] = y + sin * mounting[0, 3] + cos * mounting[1, 3]
        count += 1
    return beams[:count]


@kernel
def _nearest_in_band(
    points: NDArray[np.float32],
    heights: tuple[float, float],
    limits: tuple[float, float],
    m: FloatArray,
) -> FloatArray:
    """(CLOUD_BEAMS, 2) ends in the base frame, in the order of their angles; NaN where none."""
    ends, ranges = np.empty((CLOUD_BEAMS, 2)), np.empty(CLOUD_BEAMS)
    for beam in range(CLOUD_BEAMS):
        ends[beam, 0], ends[beam, 1], ranges[beam] = math.nan, math.nan, limits[1]
    for i in range(points.shape[1]):
        x, y, z = points[0, i], points[1, i], points[2, i]
        if not heights[0] <= m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3] <= heights[1]:
            continue
        ahead, left = (
            m[0, 0] * x + m[0, 1] * y + m[0, 2] * z,
            m[1, 0] * x + m[1, 1] * y + m[1, 2] * z,
        )
        reach = math.sqrt(ahead * ahead + left * left)
        if limits[0] < reach < limits[1]:
            beam = int((math.atan2(left, ahead) / TAU + 0.5) * CLOUD_BEAMS) % CLOUD_BEAMS
            if reach < ranges[beam]:
                ends[beam, 0], ends[beam, 1], ranges[beam] = m[0, 3] + ahead, m[1, 3] + left, reach
    return ends
