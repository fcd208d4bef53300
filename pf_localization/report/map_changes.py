"""Finding where the map is out of date, from the tracked scans.

The floor is cut into blocks. A block is *new* if beams keep ending in it, far from any mapped
wall, and seldom pass through it: a passer-by is seen through once they have gone. A block is
*gone* if beams keep passing through its mapped wall, and hardly any end near it.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pf_localization.geometry.se2 import FloatArray, transform_points
from pf_localization.maps.grid import FREE_BELOW, OCCUPIED_FROM, UNKNOWN, OccupancyGrid
from pf_localization.report.recording import Frame

BLOCK = 0.2  # m
MAX_RANGE = 8.0  # m; farther on, a small error in yaw moves a beam by a block
CLEARANCE = 0.3  # m; the end of a beam says nothing about what it passed
MIN_VIEWS = 5  # frames that must agree
MIN_SECONDS = 3.0  # for which something new must stay
MIN_BLOCKS = 4
MAX_BEAMS = 120  # traced in each frame

Block = tuple[int, int]
_AROUND = [(dx, dy) for dx in (-1, 0, 1) for dy in (-1, 0, 1)]


class MapChange(NamedTuple):
    kind: str  # "new" or "gone"
    centres: FloatArray  # (N, 2) of its blocks, map frame
    time: float  # when it was first seen


def find_map_changes(grid: OccupancyGrid, frames: Sequence[Frame]) -> list[MapChange]:
    """The changes that tracked `frames` show, the largest first."""
    hits, passes, wall_passes = Counter[Block](), Counter[Block](), Counter[Block]()
    first_seen: dict[Block, float] = {}
    first_hit: dict[Block, float] = {}
    last_hit: dict[Block, float] = {}
    for frame in frames:
        if frame.sample.pose is None:
            continue
        time, pose = frame.sample.time, frame.sample.pose
        points = frame.points[np.hypot(*frame.points.T) < MAX_RANGE].astype(float)
        ended = _blocks(transform_points(pose, points))
        along = transform_points(pose, _along_beams(points[:: 1 + len(points) // MAX_BEAMS]))
        through_walls = _blocks(along[grid.occupancy_at(along) >= OCCUPIED_FROM])
        hits.update(ended)
        passes.update(_blocks(along) - ended)
        wall_passes.update(through_walls)
        for block in ended:
            first_hit.setdefault(block, time)
            last_hit[block] = time
        for block in through_walls:
            first_seen.setdefault(block, time)

    new = {
        block
        for block, count in hits.items()
        if count >= max(MIN_VIEWS, 2 * passes[block])
        and last_hit[block] - first_hit[block] >= MIN_SECONDS
        and _is_open_floor(grid, block)
    }
    gone = {
        (x, y)
        for (x, y), count in wall_passes.items()
        if count >= max(MIN_VIEWS, 4 * sum(hits[x + dx, y + dy] for dx, dy in _AROUND))
    }
    changes = [
        MapChange(kind, (np.array(group) + 0.5) * BLOCK, min(times[block] for block in group))
        for kind, blocks, times in (("new", new, first_hit), ("gone", gone, first_seen))
        for group in _connected(blocks)
        if len(group) >= MIN_BLOCKS
    ]
    return sorted(changes, key=lambda change: -len(change.centres))


def _along_beams(points: FloatArray) -> FloatArray:
    """Points half a block apart on each beam, which is taken to start at the base."""
    ranges = np.hypot(*points.T)
    distances = np.arange(2 * CLEARANCE, MAX_RANGE, BLOCK / 2)
    beam, step = np.nonzero(distances < ranges[:, None] - CLEARANCE)
    return points[beam] * (distances[step] / ranges[beam])[:, None]


def _blocks(points: FloatArray) -> set[Block]:
    if not len(points):
        return set()
    x, y = np.floor(points / BLOCK).astype(np.int64).T
    seen = np.zeros((np.ptp(x) + 1, np.ptp(y) + 1), dtype=bool)
    seen[x - x.min(), y - y.min()] = True
    columns, rows = np.nonzero(seen)
    return set(zip((columns + x.min()).tolist(), (rows + y.min()).tolist(), strict=True))


def _is_open_floor(grid: OccupancyGrid, block: Block) -> bool:
    """Whether the map has this block as free, with no wall within a block of its centre."""
    column, row = grid.to_cells((np.array([block]) + 0.5) * BLOCK)[0].astype(int)
    reach = max(1, round(BLOCK / grid.resolution))
    height, width = grid.cells.shape
    if not (reach <= row < height and reach <= column < width):
        return False
    around = grid.cells[row - reach : row + reach + 1, column - reach : column + reach + 1]
    return bool(grid.cells[row, column] != UNKNOWN and around.max() < FREE_BELOW)


def _connected(blocks: set[Block]) -> Iterator[list[Block]]:
    left = set(blocks)
    for seed in sorted(blocks):
        if seed in left:
            left.remove(seed)
            group = [seed]
            for x, y in group:  # grows as it goes
                neighbours = [(x + dx, y + dy) for dx, dy in _AROUND if (x + dx, y + dy) in left]
                left.difference_update(neighbours)
                group += neighbours
            yield group
