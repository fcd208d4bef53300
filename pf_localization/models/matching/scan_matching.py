"""Aligning a scan with the map's walls, by robust Gauss-Newton steps from point to line."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pf_localization.geometry.matrices import added, inverse, rotated, rows, store, times, turned
from pf_localization.geometry.se2 import FloatArray, Pose
from pf_localization.geometry.se2_kernels import minus, plus
from pf_localization.kernels import helper, kernel
from pf_localization.maps.distance_field import (
    ByteTable,
    DistanceField,
    Placement,
    place,
)
from pf_localization.models.matching import wall_patches as patches
from pf_localization.models.matching.point_to_line import (
    FLAT,
    Quadratic,
    with_residual,
    without_weak_axis,
)
from pf_localization.models.motion.surfels import FROM_X, FROM_Y, NORMAL_X, NORMAL_Y, X, Y
from pf_localization.models.scan import Scan
from pf_localization.models.sensor.likelihood_field import scan_gain

WIDTH = 0.1  # m from a wall at which an end costs half of the most that it can
MAX_STEPS = 8
CHANCE = 6  # surfels that may lie on walls by chance, as at a map's ragged edge
SAME_FACING = 0.9  # the cosine between the normals of a surfel and of the wall that it lies on
CONVERGED = 0.02  # of the width, in m and in rad


class Match(NamedTuple):
    pose: Pose
    information: FloatArray  # (3, 3) that the scan alone gives about the pose, in the map frame
    covariance: FloatArray  # (3, 3) that is left of the prior's
    standoff: float  # m; how far in front of the walls the beams end, on average
    stretch: float  # and how much more for each m between the robot and a wall
    scatter: float  # m; root mean square distance of the matched ends from the walls
    support: float  # 0 to 1: one minus the beams' average cost


class ScanMatcher:
    """Holds a cache, so each thread needs its own."""

    def __init__(self, field: DistanceField) -> None:
        self._map = (field.squared, field.cells, patches.empty_cache(), field.placement)
        self._cell = field.resolution

    def match(
        self,
        scan: Scan,
        start: Pose,
        prior: Pose,
        prior_covariance: FloatArray,
        widening: float = 1.0,
        standoff: float = 0.0,
        gain: float = 1.0,
    ) -> Match:
        """The most probable pose near `start`, given the scan and a Gaussian prior.

        Args:
            widening: Of `WIDTH`, which is never less than a cell.
            standoff: m that beams are known to end in front of the map's walls.
            gain: How much more the scan counts than it does for the particles.
        """
        per_beam = gain * scan_gain(len(scan)) / max(len(scan), 1)
        settings = (max(widening * WIDTH, self._cell), standoff, per_beam)
        return Match(*_match(*self._map, scan.beams, start, prior, prior_covariance, settings))

    def associated(
        self, surfels: FloatArray, pose: Pose, room: tuple[float, float], count: int, extra: float
    ) -> Scan:
        """Of `count` evenly chosen surfels, each `extra` m farther, those that lie on a wall.

        Args:
            room: How far from the wall they may be: the m and rad by which `pose` may be off.
        """
        return Scan.unchecked(_associated(*self._map, surfels, pose, room, count, extra))


@kernel
def _associated(
    squared: ByteTable,
    cells: NDArray[np.int8],
    cache: patches.Cache,
    placement: Placement,
    surfels: FloatArray,
    pose: Pose,
    room: tuple[float, float],
    count: int,
    extra: float,
) -> FloatArray:
    """A flat surfel must face as its wall does, or what overhangs a corner would pull along."""
    (x, y, cos, sin), scale = place(placement, pose), placement[3]
    kept, size = np.empty((min(count, len(surfels)), 4)), 0
    for chosen in range(len(kept)):
        seen = surfels[(2 * chosen + 1) * len(surfels) // (2 * len(kept))]
        ahead, left = seen[X] - seen[FROM_X], seen[Y] - seen[FROM_Y]
        length = math.sqrt(ahead * ahead + left * left) + 1e-6
        beam = kept[size]
        beam[X], beam[Y] = seen[X] + extra * ahead / length, seen[Y] + extra * left / length
        beam[FROM_X], beam[FROM_Y] = seen[FROM_X], seen[FROM_Y]
        end = (x + cos * beam[X] - sin * beam[Y], y + sin * beam[X] + cos * beam[Y])
        ray = (cos * ahead - sin * left, sin * ahead + cos * left)
        slot = patches.patch_seen(squared, cells, cache, end, ray)
        if slot < 0:
            continue
        dx, dy = end[0] - cache[slot, patches.CENTRE_X], end[1] - cache[slot, patches.CENTRE_Y]
        nx, ny = cache[slot, patches.NORMAL_X], cache[slot, patches.NORMAL_Y]
        swing = abs(nx * ray[1] - ny * ray[0])  # cells by which a turn of 1 rad leaves the wall
        near = dx * dx + dy * dy <= max(room[0] * scale + room[1] * swing, 2.0) ** 2
        if seen[NORMAL_X] != 0 or seen[NORMAL_Y] != 0:
            mx = cos * seen[NORMAL_X] - sin * seen[NORMAL_Y]
            my = sin * seen[NORMAL_X] + cos * seen[NORMAL_Y]
            near &= (abs(nx * mx + ny * my) > SAME_FACING * scale) & (abs(nx * dy - ny * dx) < 1.0)
        size += near
    return kept[: size if size >= min(CHANCE, len(kept) / 4) else 0]


@kernel
def _match(
    squared: ByteTable,
    cells: NDArray[np.int8],
    cache: patches.Cache,
    placement: Placement,
    beams: FloatArray,
    start: Pose,
    prior: Pose,
    prior_covariance: FloatArray,
    settings: tuple[float, float, float],
) -> tuple[Pose, FloatArray, FloatArray, float, float, float, float]:
    information, covariance = np.empty((3, 3)), np.empty((3, 3))
    pull, pose, found = inverse(rows(prior_covariance)), start, (0.0, 0.0, 0.0, 0.0)
    for _ in range(MAX_STEPS):
        (hessian, gradient), found = _linearise(
            squared, cells, cache, placement, beams, pose, settings
        )
        left = inverse(added(hessian, pull, 1.0))
        store(hessian, information)
        store(left, covariance)
        step = times(left, plus(gradient, times(pull, minus(pose, prior))))
        pose = minus(pose, step)
        if max(abs(step[0]), abs(step[1]), 3 * abs(step[2])) < CONVERGED * settings[0]:
            break
    return pose, information, covariance, found[0], found[1], found[2], found[3]


@helper
def _linearise(
    squared: ByteTable,
    cells: NDArray[np.int8],
    cache: patches.Cache,
    placement: Placement,
    beams: FloatArray,
    pose: Pose,
    settings: tuple[float, float, float],
) -> tuple[Quadratic, tuple[float, float, float, float]]:
    """The cost near `pose`, and the standoff, the stretch, the scatter and the support."""
    scale = placement[3]
    width, standoff = settings[0] * scale, settings[1] * scale  # the loop works in cells
    x, y, cos, sin = place(placement, pose)
    cost, fake, total, summed, squares, support = FLAT, 0.0, 1e-9, 0.0, 0.0, 0.0
    depths = depth_squares = products = 0.0
    for beam in range(len(beams)):
        arm_x = cos * beams[beam, 0] - sin * beams[beam, 1]
        arm_y = sin * beams[beam, 0] + cos * beams[beam, 1]
        ray_x = arm_x - (cos * beams[beam, 2] - sin * beams[beam, 3])
        ray_y = arm_y - (sin * beams[beam, 2] + cos * beams[beam, 3])
        end = (x + arm_x, y + arm_y)
        slot = patches.patch_seen(squared, cells, cache, end, (ray_x, ray_y))
        if slot < 0:
            continue
        nx, ny = cache[slot, patches.NORMAL_X], cache[slot, patches.NORMAL_Y]
        if nx * ray_x + ny * ray_y > 0:
            nx, ny = -nx, -ny
        dx, dy = (
            x + arm_x - cache[slot, patches.CENTRE_X],
            y + arm_y - cache[slot, patches.CENTRE_Y],
        )
        across, along = nx * dx + ny * dy - standoff, nx * dy - ny * dx
        roundness = cache[slot, patches.ROUNDNESS]
        beyond = max(abs(along) - 1.5, 0.0)  # past the patch's end
        miss = across * across + roundness * along * along + beyond * beyond
        closeness = width * width / (miss + width * width)
        weight = closeness * closeness  # minimises the bounded cost miss / (miss + width²)
        arm = (arm_x / scale, arm_y / scale)
        cost = with_residual(cost, nx, ny, arm, across / scale, weight)
        if roundness > 0:
            cost = with_residual(cost, -ny, nx, arm, along / scale, weight * roundness)
        total += weight
        support += closeness
        fake += weight * cache[slot, patches.TILT]
        summed += weight * across
        squares += weight * across * across
        depth = -(nx * arm[0] + ny * arm[1])  # m to the wall's line
        depths, depth_squares = depths + weight * depth, depth_squares + weight * depth * depth
        products += weight * depth * across

    hessian, (gx, gy, ga) = without_weak_axis(cost, 2 * fake + 0.5)
    gain = 2 * settings[2] / (settings[0] * settings[0])
    hessian = rotated(added(FLAT[0], hessian, gain), placement[2])  # from the table's axes
    gradient = turned((gain * gx, gain * gy, gain * ga), placement[2])
    miss, depth = summed / total / scale, depths / total
    spread = depth_squares / total - depth * depth + 1.0  # walls at one distance show no stretch
    stretch = (products / total / scale - miss * depth) / spread
    seen, scatter = settings[1] + miss - stretch * depth, math.sqrt(squares / total) / scale
    return (hessian, gradient), (seen, stretch, scatter, support / max(len(beams), 1))
