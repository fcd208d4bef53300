"""A scan as surface elements: evenly spaced points, each with the direction that it faces.

They count by the length that they cover, whatever the lidar's beam count.
"""

import math
from typing import NamedTuple

import numpy as np

from pf_localization.geometry.se2 import IDENTITY, FloatArray, Pose
from pf_localization.geometry.se2_kernels import between, cos_sin
from pf_localization.kernels import helper, kernel
from pf_localization.models.scan import SPACING, Scan

# Columns. The first four are a beam's. A surfel with no normal that is not round has no known
# shape: it may be any point of a sparsely sampled wall.
X, Y, FROM_X, FROM_Y, NORMAL_X, NORMAL_Y, ROUND, COLUMNS = range(8)
GRAZING = 0.05  # rad; points that line up so nearly with a beam are an edge and its background
CORNER = 0.05  # m by which a surfel stands out from its neighbours, if it is one
ONE_THING = 8  # surfels
BEARINGS = 256  # directions in which a view knows how far it is free
CLEARANCE = (0.12, 0.01)  # m, and per m of range, by which a point must be inside free space


class View(NamedTuple):
    """One scan, in its base frame."""

    surfels: FloatArray
    free: FloatArray  # by bearing from `origin`: m that are free; 0 where nothing returned
    origin: tuple[float, float]


def view_of(scan: Scan) -> View:
    return View(*_view(scan.beams))


@helper
def is_in_free_space(view: View, x: float, y: float) -> bool:
    """Whether the view's beams went clearly past a point of its base frame."""
    dx, dy = x - view.origin[0], y - view.origin[1]
    distance = math.sqrt(dx * dx + dy * dy)
    return bool(distance * (1 + CLEARANCE[1]) + CLEARANCE[0] < view.free[_bearing(dx, dy)])


@kernel
def count_contradictions(view: View, other: View, pose: Pose) -> int:
    """The surfels of each view that the other saw past. `other` is at `pose` in the first.

    One thing that only comes or only goes, as a hand over the lidar does, is left out.
    """
    come, gone = _seen_past(view, other, pose), _seen_past(other, view, between(pose, IDENTITY))
    one_sided = ((come - gone) / (come + gone + 1e-9)) ** 4
    return round(come + gone - one_sided * min(come + gone, ONE_THING))


@helper
def _seen_past(view: View, other: View, pose: Pose) -> int:
    (cos, sin), count = cos_sin(pose[2]), 0
    for i in range(len(other.surfels)):
        x, y = other.surfels[i, X], other.surfels[i, Y]
        count += is_in_free_space(view, pose[0] + cos * x - sin * y, pose[1] + sin * x + cos * y)
    return count


@helper
def _bearing(dx: float, dy: float) -> int:
    """Rises with the angle, like atan2 but several times as fast."""
    slope = dx / (abs(dx) + abs(dy) + 1e-9)
    return int((1 - slope if dy >= 0 else 3 + slope) * (BEARINGS / 4)) % BEARINGS


@kernel
def _view(beams: FloatArray) -> tuple[FloatArray, FloatArray, tuple[float, float]]:
    surfels = np.zeros((len(beams), COLUMNS))
    surfels = surfels[: _group(beams, surfels)]
    _shape(surfels, np.zeros(len(surfels) + 1, np.uint8))
    x = y = 0.0
    for beam in range(len(beams)):
        x, y = x + beams[beam, FROM_X] / len(beams), y + beams[beam, FROM_Y] / len(beams)
    nearest, free = np.full(BEARINGS, math.inf), np.zeros(BEARINGS)
    for beam in range(len(beams)):
        dx, dy = beams[beam, X] - x, beams[beam, Y] - y
        bearing = _bearing(dx, dy)
        nearest[bearing] = min(nearest[bearing], dx * dx + dy * dy)
    for bearing in range(BEARINGS):  # an edge may lie anywhere between two beams
        before, after = nearest[bearing - 1], nearest[(bearing + 1) % BEARINGS]
        if (before < math.inf) + (nearest[bearing] < math.inf) + (after < math.inf) > 1:
            free[bearing] = math.sqrt(min(before, nearest[bearing], after))
    return surfels, free, (x, y)


@helper
def _group(beams: FloatArray, surfels: FloatArray) -> int:
    """Average each run of beams that end within `SPACING` of its first. Returns their number."""
    count, members, first_x, first_y = 0, 0, math.inf, math.inf
    for beam in range(len(beams)):
        x, y = beams[beam, X], beams[beam, Y]
        if (x - first_x) ** 2 + (y - first_y) ** 2 >= SPACING**2:
            count, members, first_x, first_y = count + 1, 0, x, y
        members += 1
        for part in range(4):
            surfels[count - 1, part] += (beams[beam, part] - surfels[count - 1, part]) / members
    return count


@helper
def _shape(surfels: FloatArray, joined: np.ndarray) -> None:
    """Fill in normals and roundness. `joined[i]` becomes whether i - 1 and i share a surface."""
    for i in range(1, len(surfels)):
        joined[i] |= _gap(surfels, i - 1, i) < 2.5 * SPACING
        if i + 1 < len(surfels) and _lines_up(surfels, i):
            joined[i] = joined[i + 1] = 1
    for i in range(len(surfels)):
        first = i - joined[i] - (joined[i] and joined[i - 1])
        last = i + joined[i + 1] + (joined[i + 1] and joined[i + 2])
        if last - first >= 2:
            length = _gap(surfels, first, last) + 1e-9
            nx = (surfels[first, Y] - surfels[last, Y]) / length
            ny = (surfels[last, X] - surfels[first, X]) / length
            dx, dy = surfels[i, X] - surfels[first, X], surfels[i, Y] - surfels[first, Y]
            if abs(nx * dx + ny * dy) > CORNER and length < 6 * SPACING:
                surfels[i, ROUND] = 1
                continue
            dx, dy = _ray(surfels, i)
            sign = -1.0 if nx * dx + ny * dy > 0 else 1.0
            surfels[i, NORMAL_X], surfels[i, NORMAL_Y] = sign * nx, sign * ny
        else:
            hidden = _hides(surfels, first - 1, first) or _hides(surfels, last + 1, last)
            surfels[i, ROUND] = not hidden


@helper
def _ray(surfels: FloatArray, i: int) -> tuple[float, float]:
    return surfels[i, X] - surfels[i, FROM_X], surfels[i, Y] - surfels[i, FROM_Y]


@helper
def _gap(surfels: FloatArray, i: int, j: int) -> float:
    return math.sqrt((surfels[i, X] - surfels[j, X]) ** 2 + (surfels[i, Y] - surfels[j, Y]) ** 2)


@helper
def _lines_up(surfels: FloatArray, i: int) -> bool:
    """Whether a surfel and its two neighbours lie evenly on one line that the lidar can see."""
    ax, ay = surfels[i, X] - surfels[i - 1, X], surfels[i, Y] - surfels[i - 1, Y]
    bx, by = surfels[i + 1, X] - surfels[i, X], surfels[i + 1, Y] - surfels[i, Y]
    chord, (dx, dy) = (ax + bx) ** 2 + (ay + by) ** 2, _ray(surfels, i)
    straight = (ax * by - ay * bx) ** 2 < (SPACING / 3) ** 2 * chord
    even = ax * bx + ay * by > chord / 6
    seen = ((ax + bx) * dy - (ay + by) * dx) ** 2 > GRAZING**2 * chord * (dx * dx + dy * dy)
    return bool(straight & even & seen)


@helper
def _hides(surfels: FloatArray, other: int, i: int) -> bool:
    """Whether `other` is just beside a surfel and nearer, so that it may hide more of it."""
    if not 0 <= other < len(surfels):
        return False
    (ax, ay), (bx, by) = _ray(surfels, other), _ray(surfels, i)
    beside = abs(ax * by - ay * bx) < 2 * GRAZING * (ax * bx + ay * by)
    return beside and ax * ax + ay * ay < bx * bx + by * by
