"""How a lidar moved between two of its own scans, owing nothing to the wheels or the map.

The localizer's motion will not do here: it has the wheels in it, and all the lidars together.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pf_localization.geometry.matrices import added, diagonal, inverse, principal_axes, store, times
from pf_localization.geometry.se2 import FloatArray, Pose
from pf_localization.geometry.se2_kernels import cos_sin, minus
from pf_localization.kernels import helper, kernel
from pf_localization.models.matching.point_to_line import FLAT, with_residual, without_weak_axis
from pf_localization.models.scan import Scan

DENSE, FINE, COARSE = 720, 200, 50  # returns that shape the lines, that match, and that search
LINES, LINE_SPACING = 160, 0.08  # at most, and m between them at least
LONG, SHORT = 0.4, 0.12  # m on each side of a return that shape its line: a wall's, a jamb's
WIDTHS = np.array([0.4, 0.25, 0.15, 0.1, 0.05, 0.05, 0.05])  # m at which a miss costs half, by step
NEW_PARTNERS = 0.04  # m that returns move before their nearest lines are looked up again
# Rows of the lines: a point, the normal, the variance of its direction, and half the length.
X, Y, NORMAL_X, NORMAL_Y, TILT, REACH, ROWS = range(7)

TIE = 0.01  # of overlap, by which a match leads another for each nat: noise and people add as much

Lines = NDArray[np.float32]


class PairMatch(NamedTuple):
    step: Pose  # of the later scan, from the earlier
    information: FloatArray  # (3, 3), in the earlier scan's frame
    overlap: float  # the share of the later scan that lies on the earlier

    def beside(self, rival: "PairMatch") -> "PairMatch":
        """The better of two, and only as sure as its lead: a corridor fits at many steps."""
        best, other = (self, rival) if self.overlap >= rival.overlap else (rival, self)
        doubt = 1 / (1 + math.exp((best.overlap - other.overlap) / TIE))
        gap = np.subtract(other.step, best.step)
        pull = best.information @ gap  # the covariance gains doubt · gap gapᵀ
        lost = np.outer(pull, pull) * doubt / (1 + doubt * gap @ pull)
        return best._replace(information=best.information - lost)


class ScanPair:
    def __init__(self, earlier: Scan, later: Scan) -> None:
        self._lines, self._count = _fit_lines(earlier.thinned(DENSE).beams)
        self._later = later

    def refined(self, start: Pose, steps: int = len(WIDTHS)) -> PairMatch:
        """The match near `start`. With fewer `steps`, it must be nearer."""
        beams = self._later.thinned(FINE).beams
        return PairMatch(*_align(self._lines, self._count, beams, start, WIDTHS[-steps:]))

    def best_of(self, starts: Iterable[Pose]) -> Pose:
        """Roughly, the best match that any of the starts leads to."""
        given = (self._lines, self._count, self._later.thinned(COARSE).beams)
        matches = (PairMatch(*_align(*given, start, WIDTHS[:-2])) for start in starts)
        return max(matches, key=lambda match: match.overlap).step


@helper
def _scatter(
    beams: FloatArray, middle: int, radius: float
) -> tuple[int, float, float, float, float, float]:
    """Of the ends near one: their count, their mean from it, and their covariance xx, xy, yy."""
    count, sx, sy, sxx, sxy, syy = 1, 0.0, 0.0, 0.0, 0.0, 0.0
    for side in range(-1, 2, 2):
        beam, misses = middle + side, 0
        while 0 <= beam < len(beams) and misses < 3:
            x, y = beams[beam, 0] - beams[middle, 0], beams[beam, 1] - beams[middle, 1]
            if x * x + y * y < radius * radius:
                count, sx, sy = count + 1, sx + x, sy + y
                sxx, sxy, syy = sxx + x * x, sxy + x * y, syy + y * y
            else:
                misses += 1
            beam += side
    x, y = sx / count, sy / count
    return count, x, y, sxx / count - x * x, sxy / count - x * y, syy / count - y * y


@helper
def _fit_line(beams: FloatArray, middle: int, radius: float, lines: Lines, slot: int) -> float:
    """Returns the variance across it. TILT becomes that of its direction for each m² of that."""
    count, x, y, xx, xy, yy = _scatter(beams, middle, radius)
    along, across, axis = principal_axes(xx, xy, yy)
    cos, sin = cos_sin(axis)
    aside = cos * y - sin * x
    lines[X, slot], lines[Y, slot] = beams[middle, 0] - sin * aside, beams[middle, 1] + cos * aside
    lines[NORMAL_X, slot], lines[NORMAL_Y, slot], lines[REACH, slot] = -sin, cos, math.sqrt(along)
    lines[TILT, slot] = 1 / (count * along) if count >= 3 and along > 3 * across else math.inf
    return across


@kernel
def _fit_lines(beams: FloatArray) -> tuple[Lines, int]:
    """(ROWS, LINES), and how many of them are filled."""
    spaced, size, last = np.empty(len(beams), np.int64), 0, 0
    for beam in range(len(beams)):
        gap = (beams[beam, 0] - beams[last, 0]) ** 2 + (beams[beam, 1] - beams[last, 1]) ** 2
        if gap >= LINE_SPACING**2:
            spaced[size] = last = beam
            size += 1
    lines, chosen = np.empty((ROWS, LINES), np.float32), min(size, LINES)
    roughness = np.empty(chosen)
    for slot in range(chosen):
        roughness[slot] = _fit_line(beams, spaced[slot * size // chosen], LONG, lines, slot)
    noise, smoother = 0.003**2 / 1.3, -1  # m², as the median roughness shows it
    while 2 * smoother < chosen:
        noise, smoother = 1.3 * noise, 0
        for slot in range(chosen):
            smoother += roughness[slot] < noise
    count = 0
    for slot in range(chosen):
        across = roughness[slot]
        if across >= 3 * noise:
            across = _fit_line(beams, spaced[slot * size // chosen], SHORT, lines, slot)
        lines[TILT, slot] *= max(across, noise)
        for row in range(ROWS):
            lines[row, count] = lines[row, slot]
        count += lines[TILT, count] < math.inf
    return lines, count


@helper
def _nearest(lines: Lines, count: int, x: np.float32, y: np.float32) -> int:
    """The squared distance and the slot share one integer, so that the loop vectorises."""
    least = np.int32(2**31 - 1)
    for slot in range(count):
        dx, dy = x - lines[X, slot], y - lines[Y, slot]
        squared = np.int32(min(dx * dx + dy * dy, np.float32(30.0)) * np.float32(2**18))
        least = min(least, np.int32((squared << 8) | slot))
    return int(least) & 255


@kernel
def _align(
    lines: Lines, count: int, beams: FloatArray, pose: Pose, widths: FloatArray
) -> tuple[Pose, FloatArray, float]:
    """Robust Gauss-Newton steps from point to line."""
    partners, moved, cost = np.empty(len(beams), np.int64), math.inf, FLAT
    overlap = total = squares = tilted = 0.0
    for width in widths:
        (cos, sin), cost = cos_sin(pose[2]), FLAT
        overlap = total = squares = tilted = 0.0
        for beam in range(len(beams) if count else 0):
            end_x, end_y = beams[beam, 0], beams[beam, 1]
            arm = (cos * end_x - sin * end_y, sin * end_x + cos * end_y)
            x, y = pose[0] + arm[0], pose[1] + arm[1]
            if moved > NEW_PARTNERS:
                partners[beam] = _nearest(lines, count, np.float32(x), np.float32(y))
            at = partners[beam]
            dx, dy = x - lines[X, at], y - lines[Y, at]
            nx, ny = np.float64(lines[NORMAL_X, at]), np.float64(lines[NORMAL_Y, at])
            across, beyond = nx * dx + ny * dy, max(abs(ny * dx - nx * dy) - lines[REACH, at], 0.0)
            closeness = width * width / (width * width + across * across + beyond * beyond)
            weight = closeness * closeness
            cost = with_residual(cost, nx, ny, arm, across, weight)
            overlap, total = overlap + closeness, total + weight
            squares, tilted = squares + weight * across * across, tilted + weight * lines[TILT, at]
        dx, dy, turn = times(inverse(added(cost[0], diagonal(1.0, 1.0, 1.0), 0.05)), cost[1])
        pose = minus(pose, (dx, dy, turn))
        moved = (0.0 if moved > NEW_PARTNERS else moved) + abs(dx) + abs(dy) + 4 * abs(turn)

    # Noisy directions make a corridor's walls seem to tell the position along them.
    hessian, information = without_weak_axis(cost, 3 * tilted)[0], np.empty((3, 3))
    variance = 4 * squares / (total + 1e-9) + 0.005**2  # m²; the weights hide about half of a miss
    store(added(FLAT[0], hessian, 1 / variance), information)
    return pose, information, overlap / max(len(beams), 1)
