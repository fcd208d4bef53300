"""Where on a map a robot can drive, and the way from one place to another."""

import heapq
import math

import numpy as np
from numpy.typing import NDArray

from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import FloatArray
from pf_localization.kernels import kernel
from pf_localization.maps.grid import FREE_BELOW, OccupancyGrid

BoolArray = NDArray[np.bool_]

PLANNING_RESOLUTION = 0.1  # m
ROBOT_RADIUS = 0.2  # m
COMFORTABLE_CLEARANCE = 0.8  # m; a path keeps this far from walls where it can


class FreeSpace:
    """One connected, drivable region of a map. Places are (x, y) in the map frame."""

    def __init__(self, grid: OccupancyGrid, start: tuple[float, float] | None) -> None:
        """Take the region nearest to `start`, or else the one that the map is about."""
        self._grid = grid
        self._scale = max(1, round(PLANNING_RESOLUTION / grid.resolution))
        cell_size = self._scale * grid.resolution
        blocked = _coarsen((grid.cells < 0) | (grid.cells >= FREE_BELOW), self._scale)
        tightest = math.ceil(ROBOT_RADIUS / cell_size + 0.4)
        roomy = max(tightest + 1, round(COMFORTABLE_CLEARANCE / cell_size))
        clearance = _clearance(blocked, roomy)
        drivable = clearance >= tightest
        drivable[[0, -1], :] = drivable[:, [0, -1]] = False  # keeps the path search in bounds
        indoors = drivable & _between_walls(blocked)
        regions = label_regions(indoors if indoors.any() else drivable)
        if not regions.any():
            raise LocalizationError(
                f"the map has no free space for a robot {2 * ROBOT_RADIUS} m wide to drive in"
            )
        if start is None:
            # The longest walls, not the largest area: a race track beats its infield.
            chosen = np.bincount(regions[(clearance == tightest) & (regions > 0)], minlength=2)
            region = regions == 1 + chosen[1:].argmax()
        else:
            region = regions == regions[self._nearest(np.argwhere(regions), np.array(start))]
        self._cells = np.argwhere(region)
        self._open_cells = np.argwhere(region & (clearance >= np.median(clearance[region])))
        squeeze = np.arange(roomy, -1, -1, dtype=np.float32) / roomy
        self._cost = np.where(region, (1 + 20 * squeeze**2)[clearance], np.float32(np.inf))

    def random_places(self, count: int, rng: np.random.Generator) -> FloatArray:
        """Places drawn evenly from the roomier half of the region."""
        return self._to_map(rng.choice(self._open_cells, count))

    def path(self, start: FloatArray, goal: FloatArray) -> FloatArray:
        """(N, 2) neighbouring cell centres, between the drivable places nearest to the two ends."""
        width = self._cost.shape[1]
        first, last = (
            row * width + column
            for row, column in (self._nearest(self._cells, place) for place in (start, goal))
        )
        cells = _cheapest_path(self._cost.ravel(), width, first, last)
        return self._to_map(np.column_stack(np.divmod(cells, width)))

    def _to_map(self, cells: NDArray[np.intp]) -> FloatArray:
        return self._grid.to_map((cells[:, ::-1] + 0.5) * self._scale)

    def _nearest(self, cells: NDArray[np.intp], place: FloatArray) -> tuple[int, int]:
        row, column = cells[((self._to_map(cells) - place) ** 2).sum(axis=1).argmin()]
        return int(row), int(column)


def _coarsen(blocked: BoolArray, scale: int) -> BoolArray:
    padded = np.pad(blocked, [(0, -size % scale) for size in blocked.shape], mode="edge")
    rows = np.logical_or.reduce([padded[offset::scale] for offset in range(scale)])
    return np.asarray(np.logical_or.reduce([rows[:, offset::scale] for offset in range(scale)]))


def _clearance(blocked: BoolArray, most: int) -> NDArray[np.uint8]:
    """Cells from each cell to a blocked one or the map's edge, capped at `most`."""
    clear = ~blocked
    clearance = np.zeros(blocked.shape, dtype=np.uint8)
    for step in range(most):
        clearance += clear
        padded = np.pad(clear, 1)
        across = padded[:, :-2] & padded[:, 1:-1] & padded[:, 2:]
        # Eroding by a cross and a square in turn comes close to a disc.
        beside = across if step % 2 else padded[:, 1:-1]
        clear = across[1:-1] & beside[:-2] & beside[2:]
    return clearance


def _between_walls(blocked: BoolArray) -> BoolArray:
    """Cells with something blocked in all four directions. Many maps read as free outdoors."""
    inside = np.ones_like(blocked)
    for axis in (0, 1):
        inside &= np.logical_or.accumulate(blocked, axis)
        inside &= np.flip(np.logical_or.accumulate(np.flip(blocked, axis), axis), axis)
    return inside


def label_regions(passable: BoolArray) -> NDArray[np.int32]:
    """Number the 4-connected regions from 1. Other cells are 0."""
    padded = np.pad(passable, 1)
    labels = np.zeros(padded.shape, dtype=np.int32)
    _label_regions(padded.ravel(), padded.shape[1], labels.ravel())
    return labels[1:-1, 1:-1]


@kernel
def _label_regions(passable: BoolArray, width: int, labels: NDArray[np.int32]) -> None:
    count = 0
    for seed in range(len(passable)):
        if passable[seed] and not labels[seed]:
            count += 1
            labels[seed] = count
            pending = [seed]
            while len(pending):
                cell = pending.pop()
                for neighbour in (cell - 1, cell + 1, cell - width, cell + width):
                    if passable[neighbour] and not labels[neighbour]:
                        labels[neighbour] = count
                        pending.append(neighbour)


@kernel
def _cheapest_path(cost: NDArray[np.float32], width: int, start: int, goal: int) -> list[int]:
    """Dijkstra's search, outward from the goal. The two ends must be in one region.

    SciPy's would be a new dependency. It also needs all eight edges of each cell stored, about
    100 bytes where this takes 4, and cannot stop at a target.
    """
    toward_goal = np.zeros(len(cost), dtype=np.int32)  # 0 until the cell is settled
    frontier = [(0.0, goal, goal)]
    while not toward_goal[start]:
        total, cell, previous = heapq.heappop(frontier)
        if toward_goal[cell]:
            continue
        toward_goal[cell] = previous + 1
        for up in range(-1, 2):
            for right in range(-1, 2):
                step = cell + up * width + right
                if not toward_goal[step] and cost[step] < np.inf:
                    length = math.sqrt(up * up + right * right)
                    heapq.heappush(frontier, (total + length * cost[step], step, cell))
    path = [start]
    while path[-1] != goal:
        path.append(toward_goal[path[-1]] - 1)
    return path
