"""What the lidars saw at one instant."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pf_localization.checks import as_array, as_numbers, as_pose, as_table
from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import IDENTITY, FloatArray, Pose, transform_points
from pf_localization.kernels import kernel

MAX_RANGE = 1000.0  # m
# Beams are dense near the lidar, where people and clutter are. Thinning first spaces the ends
# out, so that they count by the length that they cover, and a leg cannot outvote a room.
SPACING, SPACED_LENGTH = 0.1, 12.0  # m; less apart if so many ends would span more than this


@dataclass(frozen=True, eq=False)
class Scan:
    """Beams that returned, in the base frame: rows of (end x, end y, start x, start y), m."""

    beams: FloatArray

    def __post_init__(self) -> None:
        beams = as_table(self.beams, 4, "a scan's beams")
        if not np.abs(beams).max(initial=0.0) < 2 * MAX_RANGE:
            raise LocalizationError(f"a scan's beams must be finite, and within {MAX_RANGE:.0f} m")
        beams = beams.copy()  # kernels index tables by these numbers, so they must stay as checked
        beams.flags.writeable = False
        object.__setattr__(self, "beams", beams)

    @classmethod
    def unchecked(cls, beams: FloatArray) -> "Scan":
        """From a fresh array that a kernel has made of checked numbers."""
        scan = object.__new__(cls)
        beams.flags.writeable = False
        object.__setattr__(scan, "beams", beams)
        return scan

    @classmethod
    def from_points(cls, points: ArrayLike, lidar: tuple[float, float] = (0.0, 0.0)) -> "Scan":
        """From (N, 2) ends in the base frame, in the order of their angles, seen from `lidar`."""
        ends, start = as_table(points, 2, "scan points"), as_numbers(lidar, 2, "the lidar's x, y")
        ranges = np.hypot(*(ends - start).T)
        ends = ends[(ranges > 0) & (ranges < MAX_RANGE)]
        beams = np.empty((len(ends), 4))
        beams[:, :2], beams[:, 2:] = ends, start
        return cls(beams)

    @classmethod
    def from_ranges(
        cls,
        ranges: ArrayLike,
        angle_min: float,
        angle_increment: float,
        range_min: float = 0.0,
        range_max: float = math.inf,
        mounting: Pose = IDENTITY,
    ) -> "Scan":
        """From a LaserScan's fields, m and rad, and the lidar's pose in the base frame."""
        first, step = as_numbers((angle_min, angle_increment), 2, "angle_min and angle_increment")
        mounting, lengths = as_pose(mounting, "the mounting"), as_array(ranges, "ranges")
        limits = as_array((range_min, range_max), "range_min and range_max")
        if lengths.ndim != 1 or limits.shape != (2,) or not limits[0] < limits[1]:
            raise LocalizationError("ranges must be one row, and range_min below range_max")
        hit = np.flatnonzero((lengths > 0) & (lengths >= limits[0]) & (lengths < limits[1]))
        angles = first + step * hit
        ends = lengths[hit, None] * np.column_stack([np.cos(angles), np.sin(angles)])
        return cls.from_points(transform_points(mounting, ends), mounting[:2])

    def __len__(self) -> int:
        return len(self.beams)

    @property
    def points(self) -> FloatArray:
        return self.beams[:, :2]

    def thinned(self, count: int, extra: float = 0.0) -> "Scan":
        """At most `count` beams, evenly spread over what they see, each `extra` m longer."""
        return Scan.unchecked(_thin(self.beams, count, extra))

    def scaled(self, factor: float) -> "Scan":
        return Scan.unchecked(self.beams * factor)

    def moved(self, pose: Pose) -> "Scan":
        """The same beams in the frame in which this scan's base is at `pose`."""
        return Scan(transform_points(pose, self.beams.reshape(-1, 2)).reshape(-1, 4))


@kernel
def _thin(beams: FloatArray, count: int, extra: float) -> FloatArray:
    spaced, size = np.empty(len(beams), np.int64), 0
    apart, last_x, last_y = min(SPACING, SPACED_LENGTH / count), math.inf, math.inf
    for beam in range(len(beams)):
        x, y = beams[beam, 0], beams[beam, 1]
        if (x - last_x) ** 2 + (y - last_y) ** 2 >= apart**2:
            spaced[size], last_x, last_y = beam, x, y
            size += 1
    chosen = np.empty((min(count, size), 4))
    for slot in range(len(chosen)):
        beam = spaced[(2 * slot + 1) * size // (2 * len(chosen))]
        dx, dy = beams[beam, 0] - beams[beam, 2], beams[beam, 1] - beams[beam, 3]
        more = extra / (math.sqrt(dx * dx + dy * dy) + 1e-6)
        chosen[slot, 0], chosen[slot, 1] = beams[beam, 0] + more * dx, beams[beam, 1] + more * dy
        chosen[slot, 2], chosen[slot, 3] = beams[beam, 2], beams[beam, 3]
    return chosen
