"""The map's walls as small straight patches, finer than its cells."""

import math

import numpy as np
from numpy.typing import NDArray

from pf_localization.geometry.matrices import principal_axes
from pf_localization.kernels import helper
from pf_localization.maps.distance_field import FAR, ByteTable, is_free, value_at

# Patches are fitted when a beam first lands near them, and kept in a fixed cache: a map of any
# size costs no time to prepare, and a long drive no memory.
TILE = 256  # cells on a side; the cache holds one tile's worth, and neighbours stay neighbours
ROW, COLUMN, CENTRE_X, CENTRE_Y, NORMAL_X, NORMAL_Y, ROUNDNESS, TILT, FACING = range(9)
LOOK_BACK = (0.85, 2.85, 4.85)  # cells
FAR_FACE = 1.0  # how far a patch must face away from the lidar; a plain wall head-on has 3
WINDOW = 3  # cells on each side that shape a patch
WINDOW_SIGMA = 1.5  # cells
STRAIGHT = 0.2  # a patch whose variance across is under this share of that along is a plain wall
HIDDEN_WEIGHT = 0.3  # of wall cells behind the surface, where mappers smear a wall
# A rough wall or a grid's stair steps tilt a patch at random. This bounds the variance, rad².
MAX_TILT, TILT_PER_ROUGHNESS = 0.01, 0.2
_WEIGHTS = np.exp(-0.5 * np.arange(2 * WINDOW**2 + 1) / WINDOW_SIGMA**2)  # by squared distance

Cache = NDArray[np.float32]


def empty_cache() -> Cache:
    """One thread's patches. Row 0 lies in the border, so zeros mean empty."""
    return np.zeros((TILE * TILE, 9), np.float32)


@helper
def patch_seen(
    squared: ByteTable,
    cells: NDArray[np.int8],
    cache: Cache,
    end: tuple[float, float],
    ray: tuple[float, float],
) -> int:
    """The cache row of the patch that a beam most likely hit, or -1. All is in table cells.

    It looks a little before the end, and farther back if it finds a wall's far face.
    """
    length = math.sqrt(ray[0] * ray[0] + ray[1] * ray[1] + 1e-9)
    dx, dy = ray[0] / length, ray[1] / length
    for back in LOOK_BACK:
        x, y = end[0] - back * dx, end[1] - back * dy
        if value_at(squared, x, y) == FAR:
            break
        slot = _patch_near(squared, cells, cache, int(y), int(x))
        along_ray = cache[slot, NORMAL_X] * dx + cache[slot, NORMAL_Y] * dy
        if cache[slot, FACING] * along_ray < FAR_FACE:
            return slot
    return -1


@helper
def _patch_near(
    squared: ByteTable, cells: NDArray[np.int8], cache: Cache, row: int, column: int
) -> int:
    """The cache row of the patch nearest to a table cell, which must be within reach of a wall."""
    slot = _slot(row, column)
    if cache[slot, ROW] != row or cache[slot, COLUMN] != column:
        wall_row, wall_column = _nearest_wall(squared, row, column)
        wall = _slot(wall_row, wall_column)
        if cache[wall, ROW] != wall_row or cache[wall, COLUMN] != wall_column:
            _fit_patch(squared, cells, wall_row, wall_column, cache[wall])
            cache[wall, ROW], cache[wall, COLUMN] = wall_row, wall_column
        for part in range(CENTRE_X, cache.shape[1]):
            cache[slot, part] = cache[wall, part]
        cache[slot, ROW], cache[slot, COLUMN] = row, column
    return slot


@helper
def _slot(row: int, column: int) -> int:
    # Each tile is shifted by its own amount, or parallel walls would keep evicting each other.
    shift = (row // TILE) * 23_017 + (column // TILE) * 9_803
    return (row * TILE + column + shift) & (TILE * TILE - 1)


@helper
def _nearest_wall(squared: ByteTable, row: int, column: int) -> tuple[int, int]:
    """Walk down the distance field."""
    while squared[row, column] > 0:
        best_row, best_column = row, column
        for r in range(row - 1, row + 2):
            for c in range(column - 1, column + 2):
                if squared[r, c] < squared[best_row, best_column]:
                    best_row, best_column = r, c
        row, column = best_row, best_column
    return row, column


@helper
def _facing(cells: NDArray[np.int8], row: int, column: int) -> tuple[int, int, int]:
    """The summed directions to a cell's free neighbours, and how many of them share an edge."""
    x = y = edges = 0
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            if is_free(cells, row + dy, column + dx):
                x, y, edges = x + dx, y + dy, edges + (dx * dy == 0)
    return x, y, edges


@helper
def _fit_patch(
    squared: ByteTable, cells: NDArray[np.int8], row: int, column: int, patch: Cache
) -> None:
    """Fit a line to the wall cells around one. The far face of a partition is left out."""
    face_x, face_y, _ = _facing(cells, row, column)
    total = sx = sy = sxx = sxy = syy = 0.0
    for dy in range(-WINDOW, WINDOW + 1):
        for dx in range(-WINDOW, WINDOW + 1):
            if squared[row + dy, column + dx] != 0:
                continue
            x, y, edges = _facing(cells, row + dy, column + dx)
            if x * face_x + y * face_y < 0 and dx * face_x + dy * face_y < 0:
                continue
            weight = _WEIGHTS[dx * dx + dy * dy]
            weight *= 1.0 if edges else HIDDEN_WEIGHT
            total += weight
            sx, sy = sx + weight * dx, sy + weight * dy
            sxx, sxy, syy = sxx + weight * dx * dx, sxy + weight * dx * dy, syy + weight * dy * dy
    x0, y0 = sx / total, sy / total
    spread = 1 / 12  # of a point within its cell
    along, across, angle = principal_axes(
        sxx / total - x0 * x0 + spread, sxy / total - x0 * y0, syy / total - y0 * y0 + spread
    )
    cos, sin = math.cos(angle), math.sin(angle)
    patch[CENTRE_X], patch[CENTRE_Y] = column + 0.5 + x0, row + 0.5 + y0
    patch[NORMAL_X], patch[NORMAL_Y] = -sin, cos
    patch[FACING] = cos * face_y - sin * face_x  # positive if the normal points into free space
    # A post pins a beam's end in both directions, a wall only across itself.
    patch[ROUNDNESS] = (max(across / along - STRAIGHT, 0.0) / (1 - STRAIGHT)) ** 2
    patch[TILT] = min(TILT_PER_ROUGHNESS * max(across - spread, 0.0) / along, MAX_TILT)
