"""How far each cell is from a wall: the one field that every model reads."""

import math

import numpy as np
from numpy.typing import NDArray

from pf_localization.geometry.se2 import Pose, compose
from pf_localization.geometry.se2_kernels import cos_sin
from pf_localization.kernels import helper, kernel
from pf_localization.maps.grid import FREE_BELOW, OCCUPIED_FROM, OccupancyGrid
from pf_localization.maps.unknown_space import with_unknown_space

ByteTable = NDArray[np.uint8]
# Where a table lies in the map frame: its corner's x, y and yaw, then cells per metre.
Placement = tuple[float, float, float, float]

FAR = 255  # the largest squared distance that a byte holds: just under 16 cells
REACH = 16  # cells
# Tables have this many cells around the map, so that walls on its edge have an outside too.
BORDER = REACH + 1
FINEST_RESOLUTION = 0.02  # m; finer maps are pooled, so that the field reaches at least 0.3 m


class DistanceField:
    """Squared distances, in cells, to the centre of the nearest wall cell, up to `FAR`.

    A wall cell is an occupied one at the surface. The inside of a solid black area is as far
    from a wall as it is deep, so a beam that ends there is no hit.
    """

    def __init__(self, grid: OccupancyGrid) -> None:
        self.grid = pooled(grid, math.ceil(FINEST_RESOLUTION / grid.resolution - 1e-3))
        # As given, for where a robot may be; and for what a beam may meet.
        self.given_cells = np.ascontiguousarray(self.grid.cells).view()
        self.cells = with_unknown_space(self.given_cells, self.grid.resolution).view()
        # One array type, so that kernels compile once.
        self.cells.flags.writeable = self.given_cells.flags.writeable = False
        self.resolution = self.grid.resolution
        height, width = self.cells.shape
        self.squared = np.empty((height + 2 * BORDER, width + 2 * BORDER), np.uint8)
        _mark_walls(self.cells, self.squared)
        _spread(self.squared)
        border = BORDER * self.resolution
        corner = compose(self.grid.origin, (-border, -border, 0.0))
        self.placement: Placement = (*corner, 1 / self.resolution)

    def mapped(self, value_by_squared_distance: ByteTable) -> ByteTable:
        """A table of the same shape, holding a function of the distance."""
        table = np.empty_like(self.squared)
        _look_up(value_by_squared_distance, self.squared, table)
        return table


@helper
def place(placement: Placement, pose: Pose) -> tuple[float, float, float, float]:
    """A map pose in a table: column, row, and the cosine and sine of its yaw times cells/m."""
    corner_x, corner_y, corner_yaw, scale = placement
    cos, sin = cos_sin(corner_yaw)
    dx, dy = (pose[0] - corner_x) * scale, (pose[1] - corner_y) * scale
    pose_cos, pose_sin = cos_sin(pose[2] - corner_yaw)
    return cos * dx + sin * dy, cos * dy - sin * dx, pose_cos * scale, pose_sin * scale


@helper
def value_at(table: ByteTable, x: float, y: float) -> int:
    """The cell under a point in table coordinates; off the table, the nearest border cell."""
    column = int(min(x if x > 0 else 0.0, table.shape[1] - 1.0))  # unlike max, this stops NaN
    row = int(min(y if y > 0 else 0.0, table.shape[0] - 1.0))
    return int(table[row, column])


@helper
def is_free(cells: NDArray[np.int8], row: int, column: int) -> bool:
    """Whether the map's cell under a table's cell is known to be free."""
    row, column = row - BORDER, column - BORDER
    inside = 0 <= row < cells.shape[0] and 0 <= column < cells.shape[1]
    return inside and bool(0 <= cells[row, column] < FREE_BELOW)


def pooled(grid: OccupancyGrid, factor: int) -> OccupancyGrid:
    """Each block of factor by factor cells as one: occupied wins over free, free over unknown."""
    if factor == 1:
        return grid
    cells = grid.cells
    for axis in (0, 1):
        cells = np.maximum.reduceat(cells, np.arange(0, cells.shape[axis], factor), axis=axis)
    return OccupancyGrid(cells, grid.resolution * factor, grid.origin)


@kernel
def _mark_walls(cells: NDArray[np.int8], table: ByteTable) -> None:
    """Fill the table with each cell's distance to the nearest wall cell below it, up to REACH."""
    height, width = cells.shape
    buried = np.zeros(width + 2, np.uint8)  # occupied, and so are the cells above and below
    for row in range(table.shape[0]):
        line, previous = table[row], table[max(row - 1, 0)]
        for column in range(len(line)):
            line[column] = min(previous[column] + 1, REACH) if row else REACH
        if not BORDER <= row < BORDER + height:
            continue
        here = cells[row - BORDER]
        below, above = cells[max(row - BORDER - 1, 0)], cells[min(row - BORDER + 1, height - 1)]
        inner = buried[1:]
        for column in range(width):
            inner[column] = min(here[column], below[column], above[column]) >= OCCUPIED_FROM
        buried[0], buried[width + 1] = buried[1], buried[width]
        inside, right = line[BORDER:], buried[2:]
        for column in range(width):
            deep = buried[column] & inner[column] & right[column]
            wall = (here[column] >= OCCUPIED_FROM) & (deep == 0)
            inside[column] = 0 if wall else inside[column]


@kernel
def _spread(table: ByteTable) -> None:
    """Finish the exact Euclidean transform in place: down the columns, then along the rows."""
    height, width = table.shape
    vertical = np.empty(width, np.uint8)
    squares = np.empty(width + 2 * REACH, np.uint8)
    for column in range(width + 2 * REACH):
        squares[column] = FAR
    for column in range(width):
        vertical[column] = REACH
    middle = squares[REACH:]
    for row in range(height - 1, -1, -1):
        line = table[row]
        for column in range(width):
            distance = min(line[column], np.uint8(vertical[column] + 1))
            vertical[column] = distance
            middle[column] = np.uint8(distance * distance) if distance < REACH else np.uint8(FAR)
        for column in range(width):
            line[column] = middle[column]
        for shift in range(1, REACH):
            left, right = squares[REACH - shift :], squares[REACH + shift :]
            added, room = np.uint8(shift * shift), np.uint8(FAR - shift * shift)
            for column in range(width):  # all in bytes, so that it vectorises widely
                nearer = min(min(left[column], right[column]), room)
                line[column] = min(line[column], np.uint8(nearer + added))


@kernel
def _look_up(values: ByteTable, keys: ByteTable, table: ByteTable) -> None:
    for row in range(keys.shape[0]):
        for column in range(keys.shape[1]):
            table[row, column] = values[keys[row, column]]
