"""The occupancy grid, as in nav_msgs/OccupancyGrid."""

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pf_localization.checks import as_numbers, as_pose, as_table
from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import FloatArray, Pose, invert, transform_points
from pf_localization.limits import MAX_COORDINATE, MAX_MAP_CELLS

UNKNOWN, FREE, OCCUPIED = -1, 0, 100
# Cartographer and `mode: scale` give probabilities, so walls are seldom exactly 100.
OCCUPIED_FROM = 65
FREE_BELOW = 50
MIN_RESOLUTION, MAX_RESOLUTION = 0.001, 10.0  # m per cell


def check_map_size(width: int, height: int) -> None:
    """Refuse an empty or oversized map. Call it before allocating the cells."""
    if width < 1 or height < 1:
        raise LocalizationError(f"the map is empty ({width} x {height} cells)")
    if width * height > MAX_MAP_CELLS:
        raise LocalizationError(
            f"the map has {width} x {height} cells, over the limit of {MAX_MAP_CELLS:,}"
        )


@dataclass(frozen=True, eq=False)
class OccupancyGrid:
    """A map. Cell [row, column] has its centre at origin ⊕ (column + ½, row + ½) · resolution."""

    cells: NDArray[np.int8]  # -1 unknown, 0 to 100 occupancy in percent; row 0 is the lowest y
    resolution: float  # m per cell
    origin: Pose = (0.0, 0.0, 0.0)  # the lower-left corner of cell [0, 0], in the map frame

    def __post_init__(self) -> None:
        cells = self.cells
        if not isinstance(cells, np.ndarray) or cells.ndim != 2 or cells.dtype != np.int8:
            raise LocalizationError("the map's cells must be a 2D array of int8")
        check_map_size(cells.shape[1], cells.shape[0])
        # As plain floats, so that kernels compile once.
        (resolution,) = as_numbers([self.resolution], 1, "the map's resolution")
        object.__setattr__(self, "resolution", resolution)
        object.__setattr__(self, "origin", as_pose(self.origin, "the map's origin"))
        if not MIN_RESOLUTION <= self.resolution <= MAX_RESOLUTION:
            raise LocalizationError(
                f"the map's resolution must be {MIN_RESOLUTION} to {MAX_RESOLUTION} m per cell,"
                f" not {self.resolution}"
            )
        if not all(abs(value) < MAX_COORDINATE for value in self.origin):
            raise LocalizationError(f"the map's origin {self.origin} is not a usable pose")

    @cached_property
    def fingerprint(self) -> str:
        """Identifies the map, whether it came from a file or from a message."""
        # Messages carry the resolution as float32 and the yaw as a quaternion, hence the rounding.
        x, y, yaw = self.origin
        placement = (self.resolution, x, y, math.cos(yaw), math.sin(yaw))
        rounded = [round(float(np.float32(value)) * 1e5) for value in placement]
        digest = hashlib.sha256(repr((self.cells.shape, rounded)).encode())
        digest.update(np.ascontiguousarray(self.cells).data)
        return digest.hexdigest()[:32]

    def to_map(self, cell_points: FloatArray) -> FloatArray:
        """Turn (N, 2) points in cell units (column, row; centres at ½) into the map frame."""
        return transform_points(self.origin, as_table(cell_points, 2, "points") * self.resolution)

    def to_cells(self, map_points: FloatArray) -> FloatArray:
        """The inverse of `to_map`."""
        points = as_table(map_points, 2, "points")
        return transform_points(invert(self.origin), points) / self.resolution

    def occupancy_at(self, map_points: FloatArray) -> NDArray[np.int8]:
        """The cell value under each of (N, 2) points; unknown off the map."""
        column, row = np.floor(self.to_cells(map_points)).T
        height, width = self.cells.shape
        inside = (column >= 0) & (column < width) & (row >= 0) & (row < height)
        values = np.full(len(inside), UNKNOWN, dtype=np.int8)
        values[inside] = self.cells[row[inside].astype(int), column[inside].astype(int)]
        return values
