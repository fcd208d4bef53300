"""What the lidars saw at one instant."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import FloatArray, Pose
from pf_localization.kernels import kernel

MAX_RANGE = 1000.0  # m
# Beams are dense near the lidar, where people and clutter are. Up to this range a beam counts
# for the length of wall that it covers, so that a leg at arm's length cannot outvote a room.
FULL_WEIGHT_RANGE = 2.0  # m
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
        return min(_count_distinct(self.beams) / min(RICH, max(len(self), FEW_BEAMS)), 1.0)

    @property
    def is_telling(self) -> bool:
        """Whether there is enough in it to judge a pose by."""
        return self.richness >= 0.5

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
        cos, sin = math.cos(pose[2]), math.sin(pose[2])
        moved = self.beams.reshape(-1, 2) @ np.array([[cos, sin], [-sin, cos]]) + pose[:2]
        return Scan(moved.reshape(-1, 4))


@kernel
def _thin(beams: FloatArray, count: int, extra: float) -> FloatArray:
    lengths = np.empty(len(beams))
    total = 0.0
    for beam in range(len(beams)):
        dx, dy = beams[beam, 0] - beams[beam, 2], beams[beam, 1] - beams[beam, 3]
        lengths[beam] = math.sqrt(dx * dx + dy * dy) + 1e-6
        total += min(lengths[beam], FULL_WEIGHT_RANGE)
    chosen = np.empty((min(count, len(beams)), 4))
    source, reached = -1, 0.0
    for slot in range(len(chosen)):
        if len(beams) <= count:
            source = slot
        else:
            while reached < (slot + 0.5) / count * total and source < len(beams) - 1:
                source += 1
                reached += min(lengths[source], FULL_WEIGHT_RANGE)
        for axis in range(2):
            start, end = beams[source, axis + 2], beams[source, axis]
            chosen[slot, axis] = end + (end - start) * extra / lengths[source]
            chosen[slot, axis + 2] = start
    return chosen


@kernel
def _count_distinct(beams: FloatArray) -> int:
    count, last_x, last_y = 0, math.inf, math.inf
    for beam in range(len(beams)):
        x, y = beams[beam, 0], beams[beam, 1]
        squared_range = (x - beams[beam, 2]) ** 2 + (y - beams[beam, 3]) ** 2
        apart = min(DISTINCT[0] ** 2, DISTINCT[1] ** 2 * squared_range)
        if (x - last_x) ** 2 + (y - last_y) ** 2 > apart:
            count, last_x, last_y = count + 1, x, y
            if count == RICH:
                break
    return count
