"""What the lidars saw at one instant."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import FloatArray, Pose, transform_points
from pf_localization.kernels import kernel

MAX_RANGE = 1000.0  # m
# Beams are dense near the lidar, where people and clutter are. Thinning first spaces the ends
# out, so that they count by the length that they cover, and a leg cannot outvote a room.
SPACING, SPACED_LENGTH = 0.1, 12.0  # m; less apart if so many ends would span more than this
OVERLAP_BEAMS = 720
DISTINCT = (0.15, 0.1)  # m, or this share of the range if that is less: ends nearer are one thing
RICH, FEW_BEAMS = 40, 16  # distinct ends that make a full scan, and the fewest that can


@dataclass(frozen=True, eq=False)
class Scan:
    """Beams that returned, in the base frame: rows of (end x, end y, start x, start y), m."""

    beams: FloatArray

    @classmethod
    def from_points(cls, points: FloatArray, lidar: tuple[float, float] = (0.0, 0.0)) -> "Scan":
        """From (N, 2) ends in the base frame, in the order of their angles, seen from `lidar`."""
        points = np.asarray(points, dtype=np.float64)
        if points.ndim != 2 or points.shape[1] != 2:
            raise LocalizationError(f"scan points must have shape (N, 2), not {points.shape}")
        ranges = np.hypot(*(points - lidar).T)
        points = points[(ranges > 0) & (ranges < MAX_RANGE)]
        beams = np.empty((len(points), 4))
        beams[:, :2], beams[:, 2:] = points, lidar
        return cls(beams)

    def __len__(self) -> int:
        return len(self.beams)

    @property
    def points(self) -> FloatArray:
        return self.beams[:, :2]

    @cached_property
    def richness(self) -> float:
        """From 0 to 1: whether the ends lie on many different things, or on a person or two."""
        distinct = _space_out(self.beams, *DISTINCT, np.empty(len(self), np.int64))
        return min(distinct / min(RICH, max(len(self), FEW_BEAMS)), 1.0)

    @property
    def is_telling(self) -> bool:
        """Whether there is enough in it to judge a pose by."""
        return self.richness >= 0.8

    def thinned(self, count: int, extra: float = 0.0) -> "Scan":
        """At most `count` beams, evenly spread over what they see, each `extra` m longer."""
        if len(self.beams) <= count and not extra:
            return self
        return Scan(_thin(self.beams, count, extra))

    def overlap(self, other: "Scan", distance: float, per_metre: float) -> float:
        """The share of ends near the other's: within `distance` m, plus `per_metre` of range."""
        if not len(self) or not len(other):
            return 0.0
        ours, theirs = (scan.thinned(OVERLAP_BEAMS).points @ (1, 1j) for scan in (self, other))
        gaps = np.abs(ours[:, None] - theirs).min(axis=1)
        return float(np.mean(gaps < distance + per_metre * np.abs(ours)))

    def moved(self, pose: Pose) -> "Scan":
        """The same beams in the frame in which this scan's base is at `pose`."""
        return Scan(transform_points(pose, self.beams.reshape(-1, 2)).reshape(-1, 4))


@kernel
def _thin(beams: FloatArray, count: int, extra: float) -> FloatArray:
    spaced = np.empty(len(beams), np.int64)
    apart = min(SPACING, SPACED_LENGTH / count) if len(beams) > count else 0.0
    size = _space_out(beams, apart, 1.0, spaced)
    chosen = np.empty((min(count, size), 4))
    for slot in range(len(chosen)):
        beam = spaced[(2 * slot + 1) * size // (2 * len(chosen))]
        dx, dy = beams[beam, 0] - beams[beam, 2], beams[beam, 1] - beams[beam, 3]
        more = extra / (math.sqrt(dx * dx + dy * dy) + 1e-6)
        chosen[slot, 0], chosen[slot, 1] = beams[beam, 0] + more * dx, beams[beam, 1] + more * dy
        chosen[slot, 2], chosen[slot, 3] = beams[beam, 2], beams[beam, 3]
    return chosen


@kernel
def _space_out(beams: FloatArray, apart: float, share: float, kept: NDArray[np.int64]) -> int:
    """Keep each beam that ends `apart` m from the last one kept, or `share` of its range."""
    count, last_x, last_y = 0, math.inf, math.inf
    for beam in range(len(beams)):
        x, y = beams[beam, 0], beams[beam, 1]
        squared_range = (x - beams[beam, 2]) ** 2 + (y - beams[beam, 3]) ** 2
        if (x - last_x) ** 2 + (y - last_y) ** 2 >= min(apart**2, share**2 * squared_range):
            kept[count], last_x, last_y = beam, x, y
            count += 1
    return count
