"""The surfaces that the last metres of scans showed, in a frame of their own."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pf_localization.geometry.se2 import FloatArray, Pose
from pf_localization.geometry.se2_kernels import cos_sin
from pf_localization.kernels import helper, kernel
from pf_localization.models.motion.surfels import (
    FROM_X,
    FROM_Y,
    NORMAL_X,
    NORMAL_Y,
    ROUND,
    View,
    X,
    Y,
    is_in_free_space,
)
from pf_localization.models.scan import Scan

# Columns after a view's: the range and time of the first sighting, the travel at the last one,
# and the key scans since the first, or -1 once a later view has confirmed the surfel.
RANGE, BORN, SEEN_AT, UNCONFIRMED, COLUMNS = range(ROUND + 1, ROUND + 6)
CAPACITY = 8192  # surfels
CELL, CELLS = 0.12, 512  # the index: m, and cells on a side, past which it wraps round
WINDOW = 15.0  # m of travel after which a surfel that was not seen again is forgotten
CONFIRM_AFTER = 0.3  # s; by then a person has walked on
PATIENCE = 3  # key scans that a surfel waits to be confirmed
SAME_SURFACE = (0.06, 0.004)  # m, and per m of range
PATCH, PATCH_SURFELS = 1.0, 4  # m on a side of one thing, and the surfels that make it count fully
SAMPLE = 400  # surfels that stand for all in `things`

Index = NDArray[np.int16]


class Things(NamedTuple):
    """The local map in the robot's frame, as beams from where each surfel was last seen."""

    scan: Scan
    shares: FloatArray  # of a thing that each beam stands for
    stride: float  # surfels that each beam stands for

    def thinned(self, count: int) -> "Things":
        every = len(self.scan) // count + 1
        scan = Scan.unchecked(self.scan.beams[::every].copy())
        return Things(scan, self.shares[::every] * every, self.stride * every)


class LocalMap:
    def __init__(self) -> None:
        self.surfels = np.zeros((CAPACITY + 1, COLUMNS))  # row 0 stands for none
        self.index: Index = np.zeros((CELLS, CELLS), np.int16)
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def clear(self) -> None:
        self.index.fill(0)
        self._count = 0

    def add(self, view: View, pose: Pose, time: float, travel: float) -> None:
        """Take a key scan: forget what it sees past, confirm what it sees again, add the rest."""
        self._count = _add(self.surfels, self.index, self._count, view, pose, time, travel)

    def things(self, pose: Pose) -> Things:
        """What is confirmed or in the newest key scan, from a robot at `pose`."""
        beams, shares, stride = _things(self.surfels, self._count, pose)
        return Things(Scan.unchecked(beams), shares, stride)


@helper
def tolerance(distance: float) -> float:
    """How far apart two sightings of one surface lie, m, at this range."""
    return SAME_SURFACE[0] + SAME_SURFACE[1] * distance


@helper
def _cell(coordinate: float) -> int:
    return math.floor(coordinate * (1 / CELL)) & (CELLS - 1)


@helper
def nearest(surfels: FloatArray, index: Index, x: float, y: float, nx: float, ny: float) -> int:
    """The row of the nearest surfel in the cells around that faces the same way, or 0."""
    row, column, best, least = _cell(y), _cell(x), 0, (3 * CELL) ** 2
    for near_row in range(row - 1, row + 2):
        for near_column in range(column - 1, column + 2):
            i = index[near_row & (CELLS - 1), near_column & (CELLS - 1)]
            if i:
                mx, my = surfels[i, NORMAL_X], surfels[i, NORMAL_Y]
                alike = mx * nx + my * ny >= 0.5 * (mx * mx + my * my) * (nx * nx + ny * ny)
                squared = (surfels[i, X] - x) ** 2 + (surfels[i, Y] - y) ** 2
                if alike & (squared < least):
                    best, least = i, squared
    return best


@helper
def offsets(surfels: FloatArray, i: int, x: float, y: float) -> tuple[float, float, float, float]:
    """A surfel's normal, any if it has none, and a point's offset across and along it."""
    nx, ny = surfels[i, NORMAL_X], surfels[i, NORMAL_Y]
    nx += nx == 0 and ny == 0
    dx, dy = x - surfels[i, X], y - surfels[i, Y]
    return nx, ny, nx * dx + ny * dy, nx * dy - ny * dx


@helper
def has_normal(surfels: FloatArray, i: int) -> bool:
    return bool(surfels[i, NORMAL_X] != 0 or surfels[i, NORMAL_Y] != 0)


@kernel
def _add(
    surfels: FloatArray, index: Index, count: int, view: View, pose: Pose, time: float, at: float
) -> int:
    count = old = _forget(surfels, index, count, view, pose, at)
    (cos, sin), seen = cos_sin(pose[2]), view.surfels
    for j in range(len(seen)):
        new = surfels[count + 1 if count < CAPACITY else 0]
        for part in (X, FROM_X, NORMAL_X):
            moves = part != NORMAL_X
            new[part] = cos * seen[j, part] - sin * seen[j, part + 1] + moves * pose[0]
            new[part + 1] = sin * seen[j, part] + cos * seen[j, part + 1] + moves * pose[1]
        distance = math.sqrt((new[X] - new[FROM_X]) ** 2 + (new[Y] - new[FROM_Y]) ** 2)
        new[ROUND], new[RANGE], new[BORN] = seen[j, ROUND], distance, time
        new[SEEN_AT], new[UNCONFIRMED] = at, 0
        i = nearest(surfels, index, new[X], new[Y], new[NORMAL_X], new[NORMAL_Y])
        _, _, across, along = offsets(surfels, i, new[X], new[Y])
        if not has_normal(surfels, i):
            across = math.sqrt(across * across + along * along)
        if 0 < i <= old and abs(across) < tolerance(distance):
            if abs(time - surfels[i, BORN]) >= CONFIRM_AFTER:
                new[UNCONFIRMED] = surfels[i, UNCONFIRMED] = -1
            shapeless = not has_normal(surfels, i) and has_normal(seen, j)
            if 2 * distance < surfels[i, RANGE] or shapeless:  # this view shows it better
                surfels[i, SEEN_AT] = -math.inf
            elif abs(along) < CELL * 0.7:
                surfels[i, FROM_X], surfels[i, FROM_Y] = new[FROM_X], new[FROM_Y]
                surfels[i, SEEN_AT] = at
                continue
        if count < CAPACITY:
            count += 1
            index[_cell(new[Y]), _cell(new[X])] = count
    return count


@helper
def _forget(
    surfels: FloatArray, index: Index, count: int, view: View, pose: Pose, travel: float
) -> int:
    """Close up the surfels that stay. One that another has displaced from its cell goes too."""
    (cos, sin), kept = cos_sin(pose[2]), 0
    window = WINDOW if count < 0.9 * CAPACITY else 0.0
    for i in range(1, count + 1):
        row, column = _cell(surfels[i, Y]), _cell(surfels[i, X])
        if index[row, column] != i:
            continue
        index[row, column] = 0
        dx, dy = surfels[i, X] - pose[0], surfels[i, Y] - pose[1]
        gone = is_in_free_space(view, cos * dx + sin * dy, cos * dy - sin * dx)
        if gone or travel - surfels[i, SEEN_AT] > window or surfels[i, UNCONFIRMED] >= PATIENCE:
            continue
        surfels[i, UNCONFIRMED] += surfels[i, UNCONFIRMED] >= 0
        kept += 1
        index[row, column] = kept
        if kept < i:
            for part in range(COLUMNS):
                surfels[kept, part] = surfels[i, part]
    return kept


@helper
def patch_of(x: float, y: float) -> int:
    """Numbers the squares of a plane whose side is 1, wrapping round after 64."""
    return (math.floor(y) & 63) * 64 + (math.floor(x) & 63)


@kernel
def _things(surfels: FloatArray, count: int, pose: Pose) -> tuple[FloatArray, FloatArray, float]:
    members, chosen, size = np.zeros(64 * 64, np.int16), np.empty(count, np.int64), 0
    confirmed = 0
    for i in range(1, count + 1):
        if surfels[i, UNCONFIRMED] <= 0 and surfels[i, SEEN_AT] > -math.inf:
            members[patch_of(surfels[i, X] / PATCH, surfels[i, Y] / PATCH)] += 1
            chosen[size] = i
            size, confirmed = size + 1, confirmed + (surfels[i, UNCONFIRMED] < 0)
    beams, shares = np.empty((min(size, SAMPLE), 4)), np.empty(min(size, SAMPLE))
    cos, sin = cos_sin(pose[2])
    for slot in range(len(beams)):
        i = chosen[slot * size // len(beams)]
        for part in (X, FROM_X):
            dx, dy = surfels[i, part] - pose[0], surfels[i, part + 1] - pose[1]
            beams[slot, part], beams[slot, part + 1] = cos * dx + sin * dy, cos * dy - sin * dx
        in_patch = members[patch_of(surfels[i, X] / PATCH, surfels[i, Y] / PATCH)]
        shares[slot] = size / len(beams) / max(in_patch, PATCH_SURFELS)
        if surfels[i, UNCONFIRMED] == 0:  # where most has been seen twice, this may be a person
            shares[slot] *= 1 - (confirmed / size) ** 2
    return beams, shares, max(size / SAMPLE, 1.0)
