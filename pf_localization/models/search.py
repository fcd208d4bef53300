"""Finding the places on a whole map where one scan could have been taken."""

import math

import numpy as np
from numpy.typing import NDArray

from pf_localization.geometry.se2 import FloatArray, transform_points
from pf_localization.geometry.se2_kernels import TAU, cos_sin
from pf_localization.kernels import kernel
from pf_localization.maps.distance_field import BORDER, FAR, ByteTable, DistanceField
from pf_localization.maps.grid import FREE_BELOW, OCCUPIED_FROM
from pf_localization.models.matching.local_search import distinct
from pf_localization.models.scan import Scan
from pf_localization.smc.sampling import sample_directly

COARSE_CELL = 0.2  # m
REWARD_SIGMA = 0.2  # m
BEAMS, TOP_REWARD = 48, 5  # their product fits a byte, so that 64 places are summed at once
RUN = 64  # coarse cells of one row that are scored together
SECTORS = 8  # each cell keeps its best heading in each of these
MAX_REACH = 40.0  # m; farther ends need finer headings than are worth trying
MIN_HEADINGS, MAX_HEADINGS = 72, 360
POOL = 6  # coarse poses looked at for each distinct one that is wanted


class MapSearch:
    """Tries every free cell of a coarse map at every heading."""

    def __init__(self, field: DistanceField) -> None:
        self._factor = max(1, round(COARSE_CELL / field.resolution))
        self._cell = self._factor * field.resolution  # m
        self._corner = field.placement[:3]
        distances = np.sqrt(np.arange(FAR + 1)) * field.resolution
        sigma = max(REWARD_SIGMA, self._cell)
        rewards = np.rint(TOP_REWARD * np.exp(-0.5 * (distances / sigma) ** 2)).astype(np.uint8)
        rewards[FAR] = 0
        self._margin = math.ceil(MAX_REACH / self._cell) + 2  # cells around the coarse tables
        # A map that marks no cell as free, such as some in `scale` mode, is searched all over.
        for free in ((0, FREE_BELOW), (-128, OCCUPIED_FROM)):
            self._rewards, self._free = _coarsen(
                field.squared, field.given_cells, rewards, free, self._factor, self._margin
            )
            if self._free.any():
                break
        self._runs = _cover_with_runs(self._free)
        # For pacing repeated searches: a clock would make replays differ from run to run.
        self.nominal_seconds = 0.05 + 2e-5 * len(self._runs)

    def coarse_poses(self, scan: Scan, count: int) -> FloatArray:
        """Up to `count` distinct map poses, best first, each good to about a coarse cell."""
        ranges = np.hypot(scan.beams[:, 0], scan.beams[:, 1])
        points = Scan(scan.beams[ranges < MAX_REACH]).thinned(BEAMS).points / self._cell
        if not len(points) or not len(self._runs):
            return np.empty((0, 3))
        # One step of heading moves most of the ends by about a cell.
        reach = np.sort(np.hypot(*points.T))[int(0.7 * len(points))]
        per_sector = math.ceil(np.clip(TAU * reach / 1.5, MIN_HEADINGS, MAX_HEADINGS) / SECTORS)
        scores, headings = _score_runs(self._rewards, self._free, self._runs, points, per_sector)
        run, sector, along = np.unravel_index(_highest(scores, POOL * count), scores.shape)
        row, column = np.divmod(self._runs[run] + along, self._free.shape[1])
        yaws = (sector + headings[run, sector, along] / per_sector) * (TAU / SECTORS)
        return distinct(self._in_map(column + 0.5, row + 0.5, yaws), count)

    def free_poses(self, count: int, rng: np.random.Generator) -> FloatArray:
        """Poses drawn evenly over the free cells and all headings."""
        row, column = np.divmod(
            sample_directly(self._free.ravel() / 255, count, rng), self._free.shape[1]
        )
        x, y, turns = rng.random((3, count))
        return self._in_map(column + x, row + y, turns * TAU)

    def _in_map(self, columns: FloatArray, rows: FloatArray, yaws: FloatArray) -> FloatArray:
        positions = (np.column_stack([columns, rows]) - self._margin) * self._cell
        return np.column_stack([transform_points(self._corner, positions), yaws + self._corner[2]])


@kernel
def _coarsen(
    squared: ByteTable,
    cells: NDArray[np.int8],
    rewards: ByteTable,
    free_values: tuple[int, int],
    factor: int,
    margin: int,
) -> tuple[ByteTable, ByteTable]:
    """The reward at each coarse cell's centre, and whether the cell is free there."""
    rows, columns = squared.shape[0] // factor, squared.shape[1] // factor
    shape = (rows + 2 * margin, columns + 2 * margin + RUN)
    coarse, free = np.zeros(shape, np.uint8), np.zeros(shape, np.uint8)
    for row in range(rows):
        y = row * factor + factor // 2
        for column in range(columns):
            x = column * factor + factor // 2
            coarse[row + margin, column + margin] = rewards[squared[y, x]]
            # Free space is often a fan of single rays, so look at the cell's whole middle row.
            if 0 <= y - BORDER < cells.shape[0]:
                first = column * factor - BORDER
                for near in range(max(first, 0), min(first + factor, cells.shape[1])):
                    if free_values[0] <= cells[y - BORDER, near] < free_values[1]:
                        free[row + margin, column + margin] = 255
    return coarse, free


@kernel
def _cover_with_runs(free: ByteTable) -> NDArray[np.int64]:
    """Flat indices at which runs start, so that together they cover every free cell."""
    starts = np.empty(free.shape[0] * (free.shape[1] // RUN + 1), np.int64)
    count = 0
    for row in range(free.shape[0]):
        column = 0
        while column < free.shape[1]:
            if free[row, column]:
                starts[count] = row * free.shape[1] + column
                count += 1
                column += RUN - 1
            column += 1
    return starts[:count]


@kernel
def _score_runs(
    rewards: ByteTable,
    free: ByteTable,
    runs: NDArray[np.int64],
    points: FloatArray,
    per_sector: int,
) -> tuple[ByteTable, ByteTable]:
    """For each run, sector and cell: the best summed reward, and its heading within the sector."""
    flat, flat_free = rewards.reshape(rewards.size), free.reshape(free.size)
    shifts = np.empty((SECTORS * per_sector, BEAMS), np.int64)
    for heading in range(len(shifts)):
        cos, sin = cos_sin(TAU * heading / len(shifts))
        for beam in range(BEAMS):
            x, y = points[beam * len(points) // BEAMS, 0], points[beam * len(points) // BEAMS, 1]
            column, row = math.floor(cos * x - sin * y + 0.5), math.floor(sin * x + cos * y + 0.5)
            shifts[heading, beam] = row * rewards.shape[1] + column
    scores = np.zeros((len(runs), SECTORS, RUN), np.uint8)
    headings = np.zeros((len(runs), SECTORS, RUN), np.uint8)
    sums = np.empty(RUN, np.uint8)
    for run in range(len(runs)):
        start = runs[run]
        for heading in range(len(shifts)):
            for cell in range(RUN):
                sums[cell] = 0
            for beam in range(BEAMS):
                at = np.uint64(start + shifts[heading, beam])
                for cell in range(RUN):
                    sums[cell] += flat[at + np.uint64(cell)]
            sector, within = heading // per_sector, np.uint8(heading % per_sector)
            for cell in range(RUN):
                score = sums[cell] & flat_free[np.uint64(start + cell)]
                better = score > scores[run, sector, cell]
                headings[run, sector, cell] = within if better else headings[run, sector, cell]
                scores[run, sector, cell] = max(score, scores[run, sector, cell])
    return scores, headings


@kernel
def _highest(scores: ByteTable, count: int) -> NDArray[np.int64]:
    """Flat indices of up to `count` highest non-zero scores, highest first, by counting sort."""
    flat = scores.reshape(scores.size)
    slots = np.zeros(257, np.int64)  # becomes where each score's next index goes
    for index in range(len(flat)):
        if flat[index]:
            slots[256 - flat[index]] += 1
    for rank in range(256):
        slots[rank + 1] += slots[rank]
    chosen = np.empty(min(count, slots[256]), np.int64)
    for index in range(len(flat)):
        rank = 255 - flat[index]
        if flat[index] and slots[rank] < len(chosen):
            chosen[slots[rank]] = index
            slots[rank] += 1
    return chosen
