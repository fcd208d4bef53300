"""The floor under a lidar that is tilted without TF saying so: a straight line that travels along.

Once part of it is known, so is the rest, also where walls have hidden it so far.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pf_localization.geometry.se2 import FloatArray

NEAREST = 1.5  # m; a straight edge that travels along nearer than this is a load
LEAST_RETURNS = 12
ON_LINE = 0.04  # of the line's distance
BAND = (0.88, 1.2)  # of the line's distance: the floor's returns wander so far as the robot rocks


class Floor(NamedTuple):
    """The points p, from the lidar, with (x, y) · p = 1."""

    x: float
    y: float

    @property
    def distance(self) -> float:
        return 1 / math.hypot(self.x, self.y)

    @property
    def bearing(self) -> float:
        return math.atan2(self.y, self.x)

    def touches(self, ends: FloatArray) -> NDArray[np.bool_]:
        return np.abs(ends @ self - 1) < ON_LINE

    def is_passed_by(self, ends: FloatArray) -> bool:
        """No beam goes through the floor, but for a few that it reflects."""
        reached = ends @ self
        return bool((reached > BAND[1]).sum() > 3 + (reached > BAND[0]).sum() / 5)


def floor_through(ends: FloatArray) -> Floor | None:
    """The line on which most of (N, 2) returns lie, if it can be the floor."""
    chosen = ends
    for width in (4 * ON_LINE, ON_LINE, ON_LINE):
        if len(chosen) < max(LEAST_RETURNS, len(ends) / 2):
            return None
        normal = np.linalg.solve(chosen.T @ chosen + 1e-9 * np.eye(2), chosen.sum(axis=0))
        chosen = ends[np.abs(ends @ normal - 1) < width]
    return Floor(*normal.tolist()) if 0 < math.hypot(*normal) < 1 / NEAREST else None
