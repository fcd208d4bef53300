"""What the beams did in each cell: ended there, ended beside it, or passed clear through.

A view counts once in a cell, however many beams it has. Cells are kept in tiles that are made when
a beam first enters them, so memory follows the floor that was seen, not the map or the drive.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pf_localization.analysis.map_changes.view import View
from pf_localization.analysis.map_changes.view_picker import ViewPicker
from pf_localization.geometry.se2 import FloatArray, between
from pf_localization.inputs.pipeline import Result
from pf_localization.kernels import helper, kernel
from pf_localization.maps.distance_field import pooled
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.models.scan import Scan

MAX_RANGE = 12.0  # m
MAX_GROWTH = 500.0  # m beyond the map's edge
# A surface may seem this far from where it is, from noise and the pose's error.
TOLERANCE, TOLERANCE_CELLS, TOLERANCE_PER_METRE = 0.1, 1.5, 0.015  # m, cells, and of the range
MIN_VIEWS = 3  # that must agree
# People move, and a load or the floor travels with the robot. A fixed thing is hit again later,
# from somewhere else.
LASTING_DS, BASELINE = 15, 0.5  # tenths of a second, and m
SETTLED_DS = 300  # a person seldom stands on one spot for this long
REMOVED_AFTER = 8  # passes in a row, through what had been solid
REVISIT_DS = 300  # after this long out of sight, earlier counts are halved
FINEST_ANGLE = math.radians(0.25)  # beams closer together are traced as one
BATCH = 32  # views that are counted in a row, while their cells are in the cache

UNSEEN, GLIMPSED, LASTING, SETTLED = range(4)
RECORD = np.dtype(
    [
        ("latest_ds", "u4"),  # the last view that counted here; 0 if there is none
        ("since_ds", "u4"),  # when the present state was first seen
        ("hits", "u1"),  # views with an end in the cell
        ("near", "u1"),  # views with an end in it or in a neighbour
        ("passes", "u1"),  # views with a beam through it, clear of every end
        ("streak", "u1"),  # passes since the last end in or beside it
        ("crossed", "u1"),  # beams through it, however near to their ends
        ("thing", "u1"),  # UNSEEN, GLIMPSED, LASTING or SETTLED
        ("range_dm", "u1"),  # of the closest hit
        ("from_x_dm", "i1"),  # the base at the first hit, from the cell
        ("from_y_dm", "i1"),
        ("x", "u1"),  # the mean of the ends, in 256ths of the cell
        ("y", "u1"),
    ],
    align=True,
)
_SHIFT = 5
TILE = 1 << _SHIFT  # cells a side

Cells = NDArray[np.int64]  # (..., 2) of column and row; they may lie beyond the map
Records = NDArray[Any]  # of RECORD


class Detail(NamedTuple):
    cell: float  # m; a finer map's cells are counted in blocks of about this size
    interval: float  # s between views, at least


# Finding a change takes a fraction of the work of drawing it.
TO_DRAW, TO_FIND = Detail(0.05, 0.19), Detail(0.1, 0.95)


class Sightings:
    """Takes every result of a drive on one map. Its times are seconds after `zero`."""

    def __init__(self, grid: OccupancyGrid, zero: float = 0.0, detail: Detail = TO_DRAW) -> None:
        self.grid = pooled(grid, max(1, round(detail.cell / grid.resolution)))
        self.views = 0
        self.zero = zero
        self._picker = ViewPicker(detail.interval, float(tolerance(np.zeros(()), grid.resolution)))
        self._waiting: list[View] = []
        self._border = math.ceil(MAX_GROWTH / self.grid.resolution / TILE) + 3  # tiles
        shape = [side // TILE + 1 + 2 * self._border for side in self.grid.cells.shape]
        self._directory = np.zeros(shape, np.int32)  # tile 0 stays empty, for all unseen floor
        self._tiles = np.zeros((1, TILE, TILE), RECORD)
        self._used = 1

    def add(self, result: Result) -> None:
        self._waiting += self._picker.add(result, result.arrival - self.zero)
        if len(self._waiting) >= BATCH:
            self._count_waiting()

    def finish(self) -> None:
        """Count the last seconds too."""
        self._waiting += self._picker.flush()
        self._count_waiting()

    def _count_waiting(self) -> None:
        for view in self._waiting:
            self.add_view(view)
        self._waiting.clear()

    def add_view(self, view: View) -> None:
        scale = 1 / self.grid.resolution
        pose = between(self.grid.origin, view.pose)
        shift = self._border * TILE
        beams = Scan(view.beams.astype(float)).moved(pose).beams * scale + shift
        base = (pose[0] * scale + shift, pose[1] * scale + shift)
        reach = (MAX_RANGE + 1.5 * float(abs(view.beams[:, 2:]).max())) * scale + 2 * TILE
        rows, columns = self._directory.shape
        if not (reach < base[0] < columns * TILE - reach and reach < base[1] < rows * TILE - reach):
            return  # the kernel checks no bounds
        self._reserve(int(2 * reach / TILE + 2) ** 2)
        now_ds = max(1, round(view.time * 10)) % 2**32
        self._used = _count(self._directory, self._tiles, self._used, beams, base, scale, now_ds)
        self.views += 1

    def at(self, cells: Cells) -> Records:
        """A copy of each cell's record."""
        return self._tiles.take(self._indices(cells))

    def put(self, cells: Cells, records: Records) -> None:
        """Replace the records of cells that `seen` gave, here or for another drive on this map."""
        places = self._places(cells)
        missing = np.unique(places[self._directory.take(places) == 0])
        self._reserve(len(missing))
        self._directory.put(missing, self._used + np.arange(len(missing)))
        self._used += len(missing)
        self._tiles.put(self._indices(cells), records)

    def seen(self) -> Iterator[tuple[Cells, Records]]:
        """Every cell that a beam reached, with its record, a batch at a time."""
        places = np.argwhere(self._directory)
        for first in range(0, len(places), 256):
            rows, columns = places[first : first + 256].T
            records = self._tiles.take(self._directory[rows, columns], axis=0)
            reached = np.flatnonzero(records["latest_ds"] | records["crossed"])
            tile, row, column = np.unravel_index(reached, records.shape)
            corners = (np.column_stack([columns, rows]) - self._border) * TILE
            yield corners[tile] + np.column_stack([column, row]), records.take(reached)

    def _places(self, cells: Cells) -> NDArray[np.intp]:
        """Each cell's flat index in the directory, whose outermost entries stay empty."""
        column, row = np.moveaxis((cells >> _SHIFT) + self._border, -1, 0)
        return np.asarray(np.ravel_multi_index((row, column), self._directory.shape, mode="clip"))

    def _indices(self, cells: Cells) -> NDArray[np.intp]:
        tiles = self._directory.take(self._places(cells)).astype(np.intp)
        return (tiles * TILE + cells[..., 1] % TILE) * TILE + cells[..., 0] % TILE

    def _reserve(self, more: int) -> None:
        if self._used + more > len(self._tiles):
            tiles = np.zeros((2 * self._used + more, TILE, TILE), RECORD)
            tiles.view(np.uint8)[: self._used] = self._tiles.view(np.uint8)[: self._used]  # faster
            self._tiles = tiles


def tolerance(ranges: FloatArray, resolution: float) -> FloatArray:
    """How far from its true place a surface may seem, in m, at each of `ranges`."""
    return np.maximum(max(TOLERANCE, TOLERANCE_CELLS * resolution), TOLERANCE_PER_METRE * ranges)


@kernel
def _count(
    directory: NDArray[np.int32],
    tiles: Records,
    used: int,
    beams: FloatArray,
    base: tuple[float, float],
    scale: float,
    now_ds: int,
) -> Any:
    """Count one view, given in the directory's cells at `scale` to the metre. Returns `used`."""
    rays = _rays(beams, scale)
    reach = MAX_RANGE * scale
    in_use = np.full(1, used)
    ends = np.flatnonzero(rays[:, _LENGTH] < reach)
    for end in ends:
        x, y = beams[end, 0], beams[end, 1]
        cell = _cell(directory, tiles, in_use, x, y)
        if _is_first_in_view(cell, now_ds):
            _hit(cell, x, y, base, rays[end, _LENGTH], scale, now_ds)
    for end in ends:
        for neighbour in range(9):
            x, y = beams[end, 0] + neighbour % 3 - 1, beams[end, 1] + neighbour // 3 - 1
            cell = _cell(directory, tiles, in_use, x, y)
            if _is_first_in_view(cell, now_ds):
                cell["near"] += 1
                cell["streak"] = 0
    dx, dy = 0.0, 0.0
    for beam in range(len(beams)):
        if dx * rays[beam, _DX] + dy * rays[beam, _DY] > math.cos(FINEST_ANGLE):
            continue
        dx, dy = rays[beam, _DX], rays[beam, _DY]
        x, y, clear = beams[beam, 2], beams[beam, 3], rays[beam, _CLEAR]
        for step in range(int(min(rays[beam, _LENGTH], reach) + 0.5)):
            cell = _cell(directory, tiles, in_use, x + step * dx, y + step * dy)
            cell["crossed"] = min(cell["crossed"] + 1, 255)
            if step < clear and _is_first_in_view(cell, now_ds):
                _pass(cell, now_ds)
    return in_use[0]


_DX, _DY, _LENGTH, _CLEAR = range(4)


@kernel
def _rays(beams: FloatArray, scale: float) -> FloatArray:
    """Each beam's direction and length, and how far it runs clear of its neighbours' ends.

    A beam that grazes a wall goes through the wall's cells, and says nothing against it.
    """
    count = len(beams)
    rays = np.empty((count, 4))
    for beam in range(count):
        dx, dy = beams[beam, 0] - beams[beam, 2], beams[beam, 1] - beams[beam, 3]
        length = math.sqrt(dx * dx + dy * dy) + 1e-9
        rays[beam, _DX], rays[beam, _DY] = dx / length, dy / length
        rays[beam, _LENGTH] = rays[beam, _CLEAR] = length
    for end in range(count):
        length = rays[end, _LENGTH]
        margin = max(TOLERANCE * scale, TOLERANCE_CELLS, TOLERANCE_PER_METRE * length)
        rays[end, _CLEAR] = min(rays[end, _CLEAR], length - margin)
        for side in (-1, 1):
            for apart in range(1, min(count, 200)):
                beam = (end + side * apart) % count
                x, y = beams[end, 0] - beams[beam, 2], beams[end, 1] - beams[beam, 3]
                along = x * rays[beam, _DX] + y * rays[beam, _DY]
                aside = abs(x * rays[beam, _DY] - y * rays[beam, _DX])
                # The surface may run on to the very next beam, unless that points elsewhere.
                if along < 0 or aside > (margin if apart > 1 else max(margin, 0.05 * along)):
                    break
                rays[beam, _CLEAR] = min(rays[beam, _CLEAR], along - margin)
    return rays


@helper
def _cell(
    directory: NDArray[np.int32], tiles: Records, in_use: NDArray[np.int64], x: float, y: float
) -> Any:
    """The record under a point. Its tile is made if need be."""
    row, column = np.uint32(y), np.uint32(x)
    place = (row >> _SHIFT, column >> _SHIFT)
    if directory[place] == 0:
        directory[place] = in_use[0]
        in_use[0] += 1
    return tiles[np.uint32(directory[place]), row & (TILE - 1), column & (TILE - 1)]


@helper
def _is_first_in_view(cell: Any, now_ds: int) -> bool:
    """Whether this view has yet to count in the cell. If so, makes room for its count."""
    if cell["latest_ds"] == now_ds:
        return False
    most = max(cell["near"], cell["passes"])
    if most == 255 or (now_ds - cell["latest_ds"] > REVISIT_DS and most > 2 * MIN_VIEWS):
        cell["hits"] //= 2
        cell["near"] //= 2
        cell["passes"] //= 2
    if cell["latest_ds"] == 0:
        cell["since_ds"] = now_ds
    cell["latest_ds"] = now_ds
    return True


@helper
def _hit(
    cell: Any,
    x: float,
    y: float,
    base: tuple[float, float],
    length: float,
    scale: float,
    now_ds: int,
) -> None:
    cell["hits"] += 1
    cell["near"] += 1
    cell["streak"] = 0
    gain = 1 / min(cell["hits"], 16)
    cell["x"] = int(cell["x"] + gain * (int(x % 1 * 256) - cell["x"]) + 0.5)
    cell["y"] = int(cell["y"] + gain * (int(y % 1 * 256) - cell["y"]) + 0.5)
    to_dm = 10 / scale
    from_x = min(max((base[0] - x) * to_dm, -127.0), 127.0)
    from_y = min(max((base[1] - y) * to_dm, -127.0), 127.0)
    if cell["thing"] == UNSEEN:
        cell["thing"], cell["since_ds"], cell["range_dm"] = GLIMPSED, now_ds, 255
        cell["from_x_dm"], cell["from_y_dm"] = round(from_x), round(from_y)
    moved_dm = math.hypot(from_x - cell["from_x_dm"], from_y - cell["from_y_dm"])
    if now_ds - cell["since_ds"] >= LASTING_DS and moved_dm >= 10 * BASELINE:
        cell["thing"] = max(cell["thing"], LASTING)
    if cell["thing"] == LASTING and now_ds - cell["since_ds"] >= SETTLED_DS:
        cell["thing"] = SETTLED
    cell["range_dm"] = min(cell["range_dm"], int(length * to_dm))


@helper
def _pass(cell: Any, now_ds: int) -> None:
    cell["passes"] += 1
    cell["streak"] = min(cell["streak"] + 1, 255)
    if cell["streak"] == MIN_VIEWS:
        cell["thing"] = UNSEEN
    # Glass lets beams through all along. This stopped them until now, so it was taken away.
    elif cell["streak"] == REMOVED_AFTER and cell["near"] and cell["passes"] <= REMOVED_AFTER + 1:
        cell["hits"] = cell["near"] = 0
        cell["since_ds"] = now_ds
