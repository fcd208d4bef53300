"""Aligning a scan with the map's walls, by robust Gauss-Newton steps from point to line."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pf_localization.geometry.se2 import FloatArray, Pose
from pf_localization.geometry.se2_kernels import (
    cos_sin,
    invert_symmetric,
    minus,
    plus,
    principal_axes,
    rotate_symmetric,
    rows,
    times,
)
from pf_localization.kernels import helper, kernel
from pf_localization.maps.distance_field import (
    ByteTable,
    DistanceField,
    Placement,
    place,
)
from pf_localization.models import wall_patches as patches
from pf_localization.models.likelihood_field import scan_gain
from pf_localization.models.scan import Scan

MAX_STEPS = 8
CONVERGED = 0.02  # of the width, in m and in rad


class Match(NamedTuple):
    pose: Pose
    information: FloatArray  # (3, 3) that the scan alone gives about the pose, in the map frame
    standoff: float  # m; how far in front of the walls the beams end, on average
    scatter: float  # m; root mean square distance of the matched ends from the walls
    support: float  # 0 to 1: one minus the beams' average cost


class ScanMatcher:
    """Holds a cache, so each thread needs its own."""

    def __init__(self, field: DistanceField) -> None:
        self._map = (field.squared, field.cells, patches.empty_cache(), field.placement)

    def match(
        self,
        scan: Scan,
        start: Pose,
        prior: Pose,
        prior_covariance: FloatArray,
        width: float,
        standoff: float = 0.0,
        gain: float = 1.0,
    ) -> Match:
        """The most probable pose near `start`, given the scan and a Gaussian prior.

        Args:
            width: m from a wall at which an end costs half of the most that it can.
            standoff: m that beams are known to end in front of the map's walls.
            gain: How much more the scan counts than it does for the particles.
        """
        per_beam = gain * scan_gain(len(scan)) / max(len(scan), 1)
        settings = (width, standoff, per_beam)
        return Match(*_match(*self._map, scan.beams, start, prior, prior_covariance, settings))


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
) -> tuple[Pose, FloatArray, float, float, float]:
    information, inverse, pull = np.empty((3, 3)), np.empty((3, 3)), prior_covariance.copy()
    invert_symmetric(pull)
    pose, standoff, scatter, support = start, 0.0, 0.0, 0.0
    for _ in range(MAX_STEPS):
        gradient, standoff, scatter, support = _linearise(
            squared, cells, cache, placement, beams, pose, settings, information
        )
        away = times(rows(pull), minus(pose, prior))
        for i in range(3):
            for j in range(3):
                inverse[i, j] = information[i, j] + pull[i, j]
        invert_symmetric(inverse)
        step = times(rows(inverse), plus(gradient, away))
        pose = minus(pose, step)
        if max(abs(step[0]), abs(step[1]), 3 * abs(step[2])) < CONVERGED * settings[0]:
            break
    return pose, information, standoff, scatter, support


@helper
def _linearise(
    squared: ByteTable,
    cells: NDArray[np.int8],
    cache: patches.Cache,
    placement: Placement,
    beams: FloatArray,
    pose: Pose,
    settings: tuple[float, float, float],
    information: FloatArray,
) -> tuple[Pose, float, float, float]:
    """Fill in the cost's Hessian; return its gradient, standoff, scatter and support."""
    scale = placement[3]
    width, standoff = settings[0] * scale, settings[1] * scale  # the loop works in cells
    x, y, cos, sin = place(placement, pose)
    xx = xy = xa = yy = ya = aa = gx = gy = ga = fake = 0.0
    total, summed, squares, support = 1e-9, 0.0, 0.0, 0.0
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
        turn_across, turn_along = ny * arm_x - nx * arm_y, nx * arm_x + ny * arm_y
        side = weight * roundness
        xx += weight * nx * nx + side * ny * ny
        xy += (weight - side) * nx * ny
        yy += weight * ny * ny + side * nx * nx
        xa += weight * nx * turn_across - side * ny * turn_along
        ya += weight * ny * turn_across + side * nx * turn_along
        aa += weight * turn_across * turn_across + side * turn_along * turn_along
        gx += weight * nx * across - side * ny * along
        gy += weight * ny * across + side * nx * along
        ga += weight * turn_across * across + side * turn_along * along
        total += weight
        support += closeness
        fake += weight * cache[slot, patches.TILT]
        summed += weight * across
        squares += weight * across * across

    # From the table's cells and axes to the map's metres and axes.
    per_rad = 2 * settings[2] / (width * width)
    per_m = per_rad * scale
    information[0, 0], information[0, 1] = xx * per_m * scale, xy * per_m * scale
    information[1, 1], information[2, 2] = yy * per_m * scale, aa * per_rad
    information[0, 2], information[1, 2] = xa * per_m, ya * per_m
    rotate_symmetric(information, placement[2])
    cos, sin = cos_sin(placement[2])
    gradient = ((cos * gx - sin * gy) * per_m, (sin * gx + cos * gy) * per_m, ga * per_rad)
    gradient = _discount_weak_axis(information, gradient, fake * per_m * scale)
    seen, scatter = (standoff + summed / total) / scale, math.sqrt(squares / total) / scale
    return gradient, seen, scatter, support / max(len(beams), 1)


@helper
def _discount_weak_axis(information: FloatArray, gradient: Pose, fake: float) -> Pose:
    """Take out what a corridor's walls only seem to say about the position along them."""
    _, weak, cos, sin = principal_axes(information[0, 0], information[0, 1], information[1, 1])
    kept = max(1 - fake / (weak + 1e-12), 0.0)
    axis = math.atan2(sin, cos)
    rotate_symmetric(information, -axis)  # now y is the weak axis
    information[1, 1] *= kept
    information[1, 2] *= kept
    rotate_symmetric(information, axis)
    removed = (1 - kept) * (cos * gradient[1] - sin * gradient[0])
    return gradient[0] + sin * removed, gradient[1] - cos * removed, gradient[2]
