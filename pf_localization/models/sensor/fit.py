"""How scans fit the map at a pose.

People and moved furniture shorten beams. A wrong pose also sends beams through walls.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pf_localization.geometry.se2 import FloatArray, Pose
from pf_localization.kernels import helper, kernel
from pf_localization.maps.distance_field import (
    REACH,
    ByteTable,
    DistanceField,
    Placement,
    is_free,
    place,
    value_at,
)
from pf_localization.models.motion.local_map import PATCH, PATCH_SURFELS, Things, patch_of
from pf_localization.models.scan import Scan
from pf_localization.models.sensor.rays import DX, DY, LENGTH, LIMIT, X, Y, aim, march

ON_WALL = (0.12, 0.015)  # m from a wall, and per m from the robot, within which an end is on it
EXACTLY = (0.06, 0.004)  # the same, for an end that is right on it
FIT_BEAMS = 120
THROUGH_DEPTH = 0.7  # m that a beam must go on past a wall: less is a thing that has shifted


class Counts(NamedTuple):
    """Of things: patches of surface about a metre long."""

    confirmed: float  # seen where the map has a wall
    new: float  # seen where the map is free
    unmapped: float  # seen where the map knows nothing
    seen_through: float  # on the map, with beams passing solidly through
    rough: float = 0.0  # of the confirmed ones, those that are only near their wall


def count_things(field: DistanceField, pose: Pose, things: Things) -> Counts:
    table = (field.squared, field.cells, field.placement)
    return Counts(*_count(*table, pose, things.scan.beams, things.shares, things.stride))


def share_on_walls(field: DistanceField, pose: Pose, scan: Scan) -> float:
    """Of a scan's beams, counted by the length that they cover."""
    beams = scan.thinned(FIT_BEAMS).beams
    return _on_walls(field.squared, field.placement, pose, beams) / max(len(beams), 1)


@helper
def _room(room: tuple[float, float], beam: FloatArray, scale: float) -> float:
    """In cells, and at least the next cell."""
    return max((room[0] + room[1] * np.sqrt(beam[0] ** 2 + beam[1] ** 2)) * scale, 1.5)


@kernel
def _on_walls(squared: ByteTable, placement: Placement, pose: Pose, beams: FloatArray) -> int:
    (x, y, cos, sin), count = place(placement, pose), 0
    for beam in range(len(beams)):
        ahead, left = beams[beam, 0], beams[beam, 1]
        miss = value_at(squared, x + cos * ahead - sin * left, y + sin * ahead + cos * left)
        count += miss <= min(_room(ON_WALL, beams[beam], placement[3]), REACH - 1.0) ** 2
    return count


@kernel
def _count(
    squared: ByteTable,
    cells: NDArray[np.int8],
    placement: Placement,
    pose: Pose,
    beams: FloatArray,
    shares: FloatArray,
    stride: float,
) -> tuple[float, float, float, float, float]:
    rays, live = np.empty((6, len(beams)), np.float32), np.empty(len(beams), np.uint32)
    placed, scale = place(placement, pose), placement[3]
    confirmed = new = unmapped = through = rough = 0.0
    for beam in range(len(beams)):
        length = aim(rays, beam, placed, beams[beam])
        x, y = rays[X, beam] + length * rays[DX, beam], rays[Y, beam] + length * rays[DY, beam]
        miss = value_at(squared, x, y)
        if miss <= min(_room(ON_WALL, beams[beam], scale), REACH - 1.0) ** 2:
            confirmed += shares[beam]
            rough += shares[beam] * (miss > _room(EXACTLY, beams[beam], scale) ** 2)
        elif is_free(cells, int(y), int(x)):
            new += shares[beam]
        else:
            unmapped += shares[beam]
        rays[LIMIT, beam] = length - THROUGH_DEPTH * scale
    march(squared, rays, live, len(beams))

    # A beam that grazes a wall or a post says nothing, so two more, beside it, must hit too.
    beside, blocked = np.empty((6, 2 * len(beams)), np.float32), 0
    hits = np.empty(len(beams), np.int64)
    for beam in range(len(beams)):
        length, dx, dy = rays[LENGTH, beam], rays[DX, beam], rays[DY, beam]
        if length < rays[LIMIT, beam]:
            x, y = rays[X, beam] + length * dx, rays[Y, beam] + length * dy
            hits[blocked] = patch_of(x / (PATCH * scale), y / (PATCH * scale))
            room = ON_WALL[0] * scale + ON_WALL[1] * np.hypot(x - placed[0], y - placed[1])
            for side in range(2):
                ray, shift = 2 * blocked + side, room * (1 - 2 * side)
                beside[X, ray], beside[Y, ray] = x - shift * dy, y + shift * dx
                beside[DX, ray], beside[DY, ray] = dx, dy
                beside[LENGTH, ray] = -min(length, 4 * room)
                beside[LIMIT, ray] = min(rays[LIMIT, beam] - length, 4 * room)
            blocked += 1
    march(squared, beside, np.empty(2 * blocked, np.uint32), 2 * blocked)
    counted = np.zeros(64 * 64, np.float32)
    for hit in range(blocked):
        left, right = 2 * hit, 2 * hit + 1
        if (
            beside[LENGTH, left] < beside[LIMIT, left]
            and beside[LENGTH, right] < beside[LIMIT, right]
        ):
            more = min(min(stride, 2.0) / PATCH_SURFELS, 1 - counted[hits[hit]])
            counted[hits[hit]] += more
            through += more
    return confirmed, new, unmapped, through, rough
