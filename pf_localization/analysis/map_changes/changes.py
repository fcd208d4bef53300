"""Judging the sightings against the map: what has gone, and what has come.

A mapped wall is *gone* where views see through it, unless it is glass. A surface is *new* where
ends last, away from every wall that stays. So an unchanged wall is neither, though the pose errs.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pf_localization.analysis.map_changes.sightings import (
    LASTING,
    MAX_RANGE,
    MIN_VIEWS,
    SETTLED,
    Cells,
    Records,
    Sightings,
    tolerance,
)
from pf_localization.geometry.se2 import FloatArray
from pf_localization.maps.grid import OCCUPIED_FROM, UNKNOWN, OccupancyGrid

MAJORITY = 2  # views for a verdict, to each one against it
BLOCK = 0.2  # m; changes in blocks that touch are one change
MIN_SURFACE = 0.25  # m; anything shorter is a leg, or noise
PERSON = 0.6  # m across; anything no larger must have settled
MIN_PANE = 1.5  # m; a door that is sometimes shut also returns a few beams
GLASS_REACH = 0.4  # m around a cell, over which the few returns from glass are gathered
GLASS_CONTRAST, GLASS_SHARE = 3.0, 0.01  # times the floor's share of hits, and this much more

Mask = NDArray[np.bool_]


class MapChange(NamedTuple):
    kind: str  # "gone", "glass", "new" on mapped floor, or "unmapped": new where it is unknown
    centres: FloatArray  # (N, 2) of its blocks, map frame
    time: float  # s at which it was first seen
    cells: Cells  # (M, 2) in `Sightings.grid`


def find_map_changes(sightings: Sightings) -> list[MapChange]:
    """What contradicts the map, the largest first: each is "new" or "gone"."""
    return [change for change in find_differences(sightings) if change.kind != "unmapped"]


def find_differences(sightings: Sightings) -> list[MapChange]:
    """As `find_map_changes`, and also the surfaces that the map has never shown."""
    sightings.finish()
    grid = sightings.grid
    seen_through, seen_on = [np.empty((0, 2), np.int64)], [np.empty((0, 2), np.int64)]
    for cells, records in sightings.seen():
        is_wall = mapped_at(grid, cells) >= OCCUPIED_FROM
        only_passed = (records["passes"] > 0) & (records["near"] == 0)
        only_hit = (records["hits"] > 0) & (records["passes"] == 0)
        seen_through.append(cells[is_wall & (is_open(records) | only_passed)])
        seen_on.append(cells[~is_wall & (is_solid(records) | only_hit)])

    gone = _borne_out(sightings, seen_through, is_open, lambda cells: ~_is_glass(sightings, cells))
    changes = [_change("gone", sightings, cells) for cells in _groups(grid, gone)]
    cleared = np.sort(keys(np.concatenate([gone[:0], *(change.cells for change in changes)])))
    new = _borne_out(
        sightings, seen_on, is_solid, lambda cells: _is_off_walls(sightings, cells, cleared)
    )
    for cells in _groups(grid, new):
        if _may_be_a_person(sightings, cells):
            continue
        on_floor = np.count_nonzero(mapped_at(grid, cells) != UNKNOWN)
        kind = "new" if on_floor * grid.resolution >= MIN_SURFACE else "unmapped"
        changes.append(_change(kind, sightings, cells))
    return sorted(changes, key=lambda change: -len(change.cells))


def find_glass(sightings: Sightings) -> list[MapChange]:
    """The mapped walls that most beams pass through, and a few return from; the largest first."""
    sightings.finish()
    grid, clear = sightings.grid, _walls(sightings, is_open)
    panes = _groups(grid, where(clear, lambda cells: _is_glass(sightings, cells)))
    wide = [cells for cells in panes if np.ptp(cells, axis=0).max() * grid.resolution >= MIN_PANE]
    return [_change("glass", sightings, cells) for cells in sorted(wide, key=len, reverse=True)]


def share_gone(sightings: Sightings) -> float:
    """Of the mapped walls that the views agree about, the share that is not there."""
    gone = len(where(_walls(sightings, is_open), lambda cells: ~_is_glass(sightings, cells)))
    return gone / max(gone + len(_walls(sightings, is_blocked)), 1)


def is_open(records: Records) -> Mask:
    """Whether the views agree that nothing stands in each cell."""
    passes = records["passes"]
    return np.asarray((passes >= MIN_VIEWS) & (passes // MAJORITY >= records["near"]))


def is_blocked(records: Records) -> Mask:
    """Whether the views agree that something stands in or beside each cell."""
    near = records["near"]
    return np.asarray((near >= MIN_VIEWS) & (near // MAJORITY >= records["passes"]))


def is_solid(records: Records) -> Mask:
    """Whether the views agree that something fixed stands in each cell."""
    hits = records["hits"]
    is_hit = (hits >= MIN_VIEWS) & (hits // MAJORITY >= records["passes"])
    return np.asarray(is_hit & (records["thing"] >= LASTING))


def mapped_at(grid: OccupancyGrid, cells: Cells) -> NDArray[np.int8]:
    """The map's value in each cell; unknown beyond its edge."""
    height, width = grid.cells.shape
    column, row = cells[..., 0], cells[..., 1]
    inside = (column >= 0) & (column < width) & (row >= 0) & (row < height)
    values = np.full(inside.shape, UNKNOWN, np.int8)
    values[inside] = grid.cells[row[inside], column[inside]]
    return values


def mean_ends(cells: Cells, records: Records) -> FloatArray:
    """Where in each cell the beams ended, in cell units."""
    return cells + (np.stack([records["x"], records["y"]], axis=-1) + 0.5) / 256


def square(reach: int) -> Cells:
    """The (2·reach + 1)² steps from a cell to those around it, row by row."""
    rows, columns = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    return np.column_stack([columns.ravel(), rows.ravel()])


def keys(cells: Cells) -> NDArray[np.int64]:
    """One number for each cell, to sort and search by."""
    return (cells[..., 1] << 32) + cells[..., 0]


def is_among(cells: Cells, sorted_keys: NDArray[np.int64]) -> Mask:
    wanted = keys(cells)
    after, before = (np.searchsorted(sorted_keys, wanted, side) for side in ("right", "left"))
    return np.asarray(after > before)


def _walls(sightings: Sightings, test: Callable[[Records], Mask]) -> Cells:
    """The mapped wall cells whose records pass a test."""
    found = [np.empty((0, 2), np.int64)]
    for cells, records in sightings.seen():
        found.append(cells[(mapped_at(sightings.grid, cells) >= OCCUPIED_FROM) & test(records)])
    return np.concatenate(found)


def _borne_out(
    sightings: Sightings,
    batches: list[Cells],
    is_sure: Callable[[Records], Mask],
    test: Callable[[Cells], Mask],
) -> Cells:
    """Of the cells that pass `test`: the sure ones, and those beside them that few views saw.

    This is hysteresis, as in edge detection. It completes a thing whose far end was only glimpsed.
    """
    cells, size = np.concatenate(batches), _cells_per_block(sightings.grid)
    certain = is_sure(sightings.at(cells))
    sure, glimpsed = where(cells[certain], test), cells[~certain]
    beside = np.unique(keys(np.unique(sure // size, axis=0)[:, None] + square(1)))
    return np.concatenate([sure, where(glimpsed[is_among(glimpsed // size, beside)], test)])


def where(cells: Cells, test: Callable[[Cells], Mask]) -> Cells:
    """The cells that pass a test, which gets few at a time, as it looks all around each."""
    return np.concatenate(
        [part[test(part)] for part in np.array_split(cells, len(cells) // 999 + 1)]
    )


def _is_glass(sightings: Sightings, cells: Cells) -> Mask:
    """Glass returns a few beams, all on its line. Passers-by return as many from the floor."""
    reach = max(3, round(GLASS_REACH / sightings.grid.resolution))
    side = 2 * reach + 1
    around = (cells[:, None] + square(reach)).reshape(-1, side, side, 2)
    records = sightings.at(around)
    hits, passes = records["hits"].astype(int), records["passes"].astype(int)
    is_clear = (passes > 0) & (4 * passes >= hits)  # leaves out the solid things nearby
    walls = (mapped_at(sightings.grid, around) >= OCCUPIED_FROM) & is_clear
    padded = np.pad(walls, ((0, 0), (1, 1), (1, 1)))
    on_line = np.any([padded[:, y : y + side, x : x + side] for x, y in square(1) + 1], axis=0)

    def hits_and_share(where: Mask) -> tuple[FloatArray, FloatArray]:
        count = (hits * where).sum(axis=(1, 2))
        return count, count / np.maximum(count + (passes * where).sum(axis=(1, 2)), 1)

    count, share = hits_and_share(is_clear & on_line)
    _, floor_share = hits_and_share(is_clear & ~on_line)
    return np.asarray((count >= MIN_VIEWS) & (share > GLASS_CONTRAST * floor_share + GLASS_SHARE))


def _is_off_walls(sightings: Sightings, cells: Cells, cleared: NDArray[np.int64]) -> Mask:
    """Whether no wall that stays is near enough to explain each cell's ends."""
    resolution, records = sightings.grid.resolution, sightings.at(cells)
    reach = int(np.ceil(tolerance(np.array(MAX_RANGE), resolution) / resolution))
    around = cells[:, None] + square(reach)
    index, step = np.nonzero(mapped_at(sightings.grid, around) >= OCCUPIED_FROM)
    walls = around[index, step]
    gaps = np.hypot(*(walls + 0.5 - mean_ends(cells, records)[index]).T) * resolution
    explains = gaps <= tolerance(records["range_dm"][index] / 10, resolution)
    return np.bincount(index[explains & ~is_among(walls, cleared)], minlength=len(cells)) == 0


def _may_be_a_person(sightings: Sightings, cells: Cells) -> bool:
    is_small = np.ptp(cells, axis=0).max() * sightings.grid.resolution < PERSON
    records = sightings.at(cells)  # beside a wall no beam clears the hits of those who pass by
    is_settled = (records["thing"] == SETTLED) & (records["hits"] >= 2 * MIN_VIEWS)
    return bool(is_small and not is_settled.any())


def _groups(grid: OccupancyGrid, cells: Cells) -> Iterator[Cells]:
    """The sets of cells that hang together and are large enough to believe."""
    members: dict[tuple[int, int], list[int]] = {}
    for index, (x, y) in enumerate((cells // _cells_per_block(grid)).tolist()):
        members.setdefault((x, y), []).append(index)
    steps = square(1).tolist()
    while members:
        seed, group = members.popitem()
        blocks = [seed]
        for x, y in blocks:  # grows as it goes
            for dx, dy in steps:
                if neighbours := members.pop((x + dx, y + dy), None):
                    blocks.append((x + dx, y + dy))
                    group += neighbours
        if len(group) * grid.resolution >= MIN_SURFACE:
            yield cells[group]


def _change(kind: str, sightings: Sightings, cells: Cells) -> MapChange:
    size = _cells_per_block(sightings.grid)
    centres = sightings.grid.to_map((np.unique(cells // size, axis=0) + 0.5) * size)
    return MapChange(kind, centres, float(sightings.at(cells)["since_ds"].min()) / 10, cells)


def _cells_per_block(grid: OccupancyGrid) -> int:
    return max(1, round(BLOCK / grid.resolution))
