"""Finding the places on a whole map where one scan could have been taken."""

import math

import numpy as np
from numpy.typing import NDArray

from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import FloatArray, transform_points
from pf_localization.geometry.se2_kernels import TAU
from pf_localization.kernels import helper, kernel
from pf_localization.maps.distance_field import BORDER, FAR, ByteTable, DistanceField
from pf_localization.maps.grid import FREE_BELOW, OCCUPIED_FROM
from pf_localization.models.matching.local_search import distinct
from pf_localization.models.scan import Scan
from pf_localization.smc.sampling import sample_directly

COARSE_CELL = 0.2  # m
REWARD_SIGMA = 0.2  # m
BEAMS, TOP_REWARD = 48, 5  # their product fits a byte, so that 64 places are summed at once
RUN = 64  # cells of one row that are scored together
ROWS, TURNS = 4, 3  # a block is so many runs, one above the other, at so many headings
MAX_BLOCKS = 120_000  # that are scored: all of about 100 by 100 m, and the best of a larger map
MAX_REACH = 40.0  # m; farther ends need finer headings than are worth trying
MIN_HEADINGS, MAX_HEADINGS = 72, 360
POOL = 3  # coarse poses looked at for each distinct one that is wanted


class MapSearch:
    """Bounds the score of each block of a coarse map, and tries every pose of the best blocks."""

    def __init__(self, field: DistanceField) -> None:
        self._factor = max(1, round(COARSE_CELL / field.resolution))
        self._cell = self._factor * field.resolution  # m
        self._corner = field.placement[:3]
        distances = np.sqrt(np.arange(FAR + 1)) * field.resolution
        sigma = max(REWARD_SIGMA, self._cell)
        rewards = np.rint(TOP_REWARD * np.exp(-0.5 * (distances / sigma) ** 2)).astype(np.uint8)
        rewards[FAR] = 0
        self._margin = (
            math.ceil(MAX_REACH / self._cell) + 2 * ROWS
        )  # cells around the coarse tables
        # A map that marks no cell as free, such as some in `scale` mode, is searched all over.
        for free in ((0, FREE_BELOW), (-128, OCCUPIED_FROM)):
            self._rewards, self._free = _coarsen(
                field.squared, field.given_cells, rewards, free, self._factor, self._margin
            )
            if self._free.any():
                break
        self._bounds = _pool(self._rewards)
        rows, columns = self._free.shape
        self._open = self._free.reshape(rows // ROWS, ROWS, columns // RUN, RUN).any(axis=(1, 3))
        # For pacing repeated searches: a clock would make replays differ from run to run.
        self.nominal_seconds = 0.03 + min(1e-4 * int(self._open.sum()), 0.3)

    def coarse_poses(self, scan: Scan, count: int) -> FloatArray:
        """Up to `count` distinct map poses, best first, each good to about a coarse cell."""
        ranges = np.hypot(scan.beams[:, 0], scan.beams[:, 1])
        points = Scan(scan.beams[ranges < MAX_REACH]).thinned(BEAMS).points / self._cell
        if not len(points):
            return np.empty((0, 3))
        # One step of heading moves most of the ends by about a cell.
        reach = np.sort(np.hypot(*points.T))[int(0.7 * len(points))]
        groups = math.ceil(np.clip(TAU * reach / 1.5, MIN_HEADINGS, MAX_HEADINGS) / TURNS)
        yaws = np.arange(groups * TURNS) * (TAU / (groups * TURNS))
        ends = (points[np.arange(BEAMS) * len(points) // BEAMS] @ (1, 1j)) * np.exp(1j * yaws)[
            :, None
        ]
        offsets = np.rint(np.stack([ends.imag, ends.real], axis=2)).astype(np.int64)
        bounds = _bound_blocks(self._bounds, self._open, offsets)
        blocks = np.column_stack(np.unravel_index(_highest(bounds, MAX_BLOCKS), bounds.shape))
        scores, poses = _score_blocks(self._rewards, self._free, blocks, offsets)
        block, column = np.divmod(_highest(scores, POOL * count), RUN // ROWS)
        within = np.unravel_index(poses[block, 0, column], (TURNS, ROWS, ROWS))
        row, run, group = blocks[block].T
        columns, rows = run * RUN + column * ROWS + within[2], row * ROWS + within[1]
        return distinct(
            self._in_map(columns + 0.5, rows + 0.5, yaws[group * TURNS + within[0]]), count
        )

    def free_poses(self, count: int, rng: np.random.Generator) -> FloatArray:
        """Poses drawn evenly over the free cells and all headings."""
        if not self._free.any():
            raise LocalizationError("the map has no free space to spread particles over")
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
    wide = ROWS * RUN  # whole blocks, with room for a last run of their bounds
    shape = (
        (rows + 2 * margin) // ROWS * ROWS + 2 * ROWS,
        ((columns + 2 * margin) // wide + 2) * wide,
    )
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
def _pool(rewards: ByteTable) -> ByteTable:
    """The most reward in each square of `ROWS` cells, by its corner's row and column mod `ROWS`.

    So the squares that one beam reaches from neighbouring blocks lie side by side.
    """
    rows, columns = rewards.shape[0] // ROWS, rewards.shape[1] // ROWS
    pooled, tall = np.zeros((ROWS * ROWS, rows, columns), np.uint8), np.empty_like(rewards[0])
    for row in range(rewards.shape[0] - ROWS):
        for column in range(len(tall)):
            most = rewards[row, column]
            for above in range(1, ROWS):
                most = max(most, rewards[row + above, column])
            tall[column] = most
        for column in range(len(tall) - ROWS):
            most = tall[column]
            for beside in range(1, ROWS):
                most = max(most, tall[column + beside])
            pooled[row % ROWS * ROWS + column % ROWS, row // ROWS, column // ROWS] = most
    return pooled


@helper
def _sum_run(flat: ByteTable, start: int, shifts: NDArray[np.int64], sums: ByteTable) -> None:
    for cell in range(RUN):
        sums[cell] = 0
    for first in range(0, BEAMS, 4):
        a, b = np.uint64(start + shifts[first]), np.uint64(start + shifts[first + 1])
        c, d = np.uint64(start + shifts[first + 2]), np.uint64(start + shifts[first + 3])
        for cell in range(RUN):
            at = np.uint64(cell)
            sums[cell] += flat[a + at] + flat[b + at] + flat[c + at] + flat[d + at]


@kernel
def _bound_blocks(
    pooled: ByteTable, is_open: NDArray[np.bool_], offsets: NDArray[np.int64]
) -> ByteTable:
    """By row, run and group of headings: the most that a block can score at its middle heading."""
    _, rows, columns = pooled.shape
    flat, sums = pooled.reshape(pooled.size), np.empty(RUN, np.uint8)
    shifts = np.empty((len(offsets) // TURNS, BEAMS), np.int64)
    for group in range(len(shifts)):
        for beam in range(BEAMS):
            up, right = offsets[group * TURNS + 1, beam, 0], offsets[group * TURNS + 1, beam, 1]
            table = up % ROWS * ROWS + right % ROWS
            shifts[group, beam] = (table * rows + up // ROWS) * columns + right // ROWS
    bounds, each = np.zeros((rows, is_open.shape[1], len(shifts)), np.uint8), RUN // ROWS
    for row in range(rows):
        run = 0
        while run <= is_open.shape[1] - ROWS:
            if not is_open[row, run]:
                run += 1
                continue
            for group in range(len(shifts)):
                _sum_run(flat, row * columns + run * each, shifts[group], sums)
                for block in range(ROWS):
                    most = np.uint8(0)
                    for cell in range(each):
                        most = max(most, sums[block * each + cell])
                    bounds[row, run + block, group] = most * is_open[row, run + block]
            run += ROWS
    return bounds


@kernel
def _score_blocks(
    rewards: ByteTable, free: ByteTable, blocks: NDArray[np.int64], offsets: NDArray[np.int64]
) -> tuple[ByteTable, ByteTable]:
    """For each square of each block: the best summed reward, and its heading, row and column."""
    flat, flat_free = rewards.reshape(rewards.size), free.reshape(free.size)
    shifts = np.empty((len(offsets), BEAMS), np.int64)
    for heading in range(len(offsets)):
        for beam in range(BEAMS):
            up, right = offsets[heading, beam, 0], offsets[heading, beam, 1]
            shifts[heading, beam] = up * rewards.shape[1] + right
    scores = np.zeros((len(blocks), 1, RUN // ROWS), np.uint8)
    poses = np.zeros((len(blocks), 1, RUN // ROWS), np.uint8)
    sums, best = np.empty(RUN, np.uint8), np.empty(RUN, np.uint16)  # a score, and then its pose
    for block in range(len(blocks)):
        for cell in range(RUN):
            best[cell] = 0
        for pose in range(TURNS * ROWS):
            row = blocks[block, 0] * ROWS + pose % ROWS
            start = row * rewards.shape[1] + blocks[block, 1] * RUN
            _sum_run(flat, start, shifts[blocks[block, 2] * TURNS + pose // ROWS], sums)
            for cell in range(RUN):
                score = sums[cell] & flat_free[np.uint64(start + cell)]
                best[cell] = max(best[cell], np.uint16(score * 256 + pose * ROWS + cell % ROWS))
        for square in range(RUN // ROWS):
            most = np.uint16(0)
            for cell in range(ROWS):
                most = max(most, best[square * ROWS + cell])
            scores[block, 0, square], poses[block, 0, square] = most >> 8, most & 255
    return scores, poses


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
