"""How a scan fits the map at a pose.

People and moved furniture shorten beams. A wrong pose also sends beams through walls.
"""

from typing import NamedTuple

import numpy as np

from pf_localization.geometry.se2 import FloatArray, Pose
from pf_localization.kernels import kernel
from pf_localization.maps.distance_field import (
    ByteTable,
    DistanceField,
    Placement,
    place,
    value_at,
)
from pf_localization.models.rays import DX, DY, LENGTH, LIMIT, X, Y, aim, march
from pf_localization.models.scan import Scan

MATCH_DISTANCE = 0.12  # m from a wall
MATCH_ANGLE = 0.01  # rad; far ends get this much more room
THROUGH_DEPTH = 0.3  # m that a beam must go on past a wall


class Fit(NamedTuple):
    """Shares of the beams. Those in neither stop short of the walls, or end off the map."""

    matched: float  # end on a wall
    through: float  # end nowhere near a wall, having passed through one
    crossed: float

    @property
    def contradiction(self) -> float:
        """Of the beams that say anything about the pose, the share that speaks against it."""
        return self.through / max(self.through + self.matched, 1e-9)


def measure_fit(field: DistanceField, pose: Pose, scan: Scan) -> Fit:
    return Fit(*_classify(field.squared, field.placement, pose, scan.beams))


@kernel
def _classify(
    squared: ByteTable, placement: Placement, pose: Pose, beams: FloatArray
) -> tuple[float, float, float]:
    rays, live = np.empty((6, len(beams)), np.float32), np.empty(len(beams), np.uint32)
    placed, scale = place(placement, pose), placement[3]
    near = np.empty(len(beams), np.uint32)
    for beam in range(len(beams)):
        length = aim(rays, beam, placed, beams[beam])
        x = rays[X, beam] + length * rays[DX, beam]
        y = rays[Y, beam] + length * rays[DY, beam]
        room = min(max(MATCH_DISTANCE * scale, 1.5) + MATCH_ANGLE * length, 15.0)
        near[beam] = value_at(squared, x, y) <= room * room
        rays[LIMIT, beam] = length - max(THROUGH_DEPTH * scale, 3.0)
    march(squared, rays, live, len(beams))
    matched = through = crossed = 0
    for beam in range(len(beams)):
        blocked = rays[LENGTH, beam] < rays[LIMIT, beam]
        matched += near[beam] == 1
        through += blocked and near[beam] == 0
        crossed += blocked and near[beam] == 1
    count = max(len(beams), 1)
    return matched / count, through / count, crossed / count
