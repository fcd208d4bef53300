"""How a scan fits the map at a pose.

People and moved furniture shorten beams. A wrong pose also sends beams through walls.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pf_localization.geometry.se2 import FloatArray, Pose
from pf_localization.kernels import kernel
from pf_localization.maps.distance_field import (
    REACH,
    ByteTable,
    DistanceField,
    Placement,
    is_free,
    place,
    value_at,
)
from pf_localization.models.rays import DX, DY, LENGTH, LIMIT, X, Y, aim, march
from pf_localization.models.scan import Scan

FIT_BEAMS = 120
MATCH_DISTANCE = 0.12  # m from a wall
MATCH_ANGLE = 0.01  # rad; far ends get this much more room
THROUGH_DEPTH = 0.3  # m that a beam must go on past a wall
# Ends within the first distance of a wall score in full, and at least those in the next cell:
# how a wall happens to fall on the grid must not tell two identical rooms apart.
EXACT, CLOSE = 0.05, 0.06  # m
THROUGH_COST = 0.5  # against 1 for a beam that ends on a wall
CROSSING_COST = 0.15  # of a matched beam that passed a wall, which grazing ones often seem to


class Fit(NamedTuple):
    """Shares of the beams. Those in neither stop short of the walls, or end off the map."""

    matched: float  # end on a wall
    through: float  # end nowhere near a wall, having passed through one
    score: float  # for comparing places: 1 for a perfect fit, 0 for none, less with `through`
    beam_scores: FloatArray  # whose mean that is

    @property
    def contradiction(self) -> float:
        """Of the beams that say anything about the pose, the share that speaks against it."""
        return self.through / max(self.through + self.matched, 1e-9)


def measure_fit(field: DistanceField, pose: Pose, scan: Scan) -> Fit:
    return Fit(*_classify(field.squared, field.placement, pose, scan.thinned(FIT_BEAMS).beams))


def without_unmapped(field: DistanceField, pose: Pose, scan: Scan) -> Scan:
    """The scan less the beams that, from `pose`, leave the mapped area without meeting a wall.

    The map says nothing about them. Scored as misses, they would drag the pose back towards it.
    """
    return Scan(_keep_mapped(field.squared, field.cells, field.placement, pose, scan.beams))


@kernel
def _keep_mapped(
    squared: ByteTable, cells: NDArray[np.int8], placement: Placement, pose: Pose, beams: FloatArray
) -> FloatArray:
    rays, live = np.empty((6, len(beams)), np.float32), np.empty(len(beams), np.uint32)
    placed, room = place(placement, pose), max(MATCH_DISTANCE * placement[3], 1.5)
    for beam in range(len(beams)):
        length = aim(rays, beam, placed, beams[beam])
        x = rays[X, beam] + length * rays[DX, beam]
        y = rays[Y, beam] + length * rays[DY, beam]
        mapped = value_at(squared, x, y) <= room * room or is_free(cells, int(y), int(x))
        rays[LIMIT, beam] = -1.0 if mapped else length
    march(squared, rays, live, len(beams))
    kept, count = np.empty((len(beams), 4)), 0
    for beam in range(len(beams)):
        if rays[LIMIT, beam] < 0 or rays[LENGTH, beam] < rays[LIMIT, beam]:
            for part in range(4):
                kept[count, part] = beams[beam, part]
            count += 1
    return kept[:count]


@kernel
def _classify(
    squared: ByteTable, placement: Placement, pose: Pose, beams: FloatArray
) -> tuple[float, float, float, FloatArray]:
    rays, live = np.empty((6, len(beams)), np.float32), np.empty(len(beams), np.uint32)
    placed, scale = place(placement, pose), placement[3]
    exact, close = max(EXACT * scale, 1.0) ** 2, max(CLOSE * scale, 1.0) ** 2
    near = np.empty(len(beams), np.uint32)
    scores = np.empty(len(beams))
    for beam in range(len(beams)):
        length = aim(rays, beam, placed, beams[beam])
        x = rays[X, beam] + length * rays[DX, beam]
        y = rays[Y, beam] + length * rays[DY, beam]
        miss = value_at(squared, x, y)
        room = min(max(MATCH_DISTANCE * scale, 1.5) + MATCH_ANGLE * length, REACH - 1.0)
        near[beam] = miss <= room * room
        scores[beam] = close / (close + max(miss - exact, 0.0))
        rays[LIMIT, beam] = length - max(THROUGH_DEPTH * scale, 3.0)
    march(squared, rays, live, len(beams))
    matched, through, total = 0, 0, 0.0
    for beam in range(len(beams)):
        matched += near[beam] == 1
        if rays[LENGTH, beam] < rays[LIMIT, beam]:
            through += near[beam] == 0
            scores[beam] -= CROSSING_COST if near[beam] else THROUGH_COST
        total += scores[beam]
    count = max(len(beams), 1)
    return matched / count, through / count, total / count, scores
