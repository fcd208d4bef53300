"""Drawing the differences into a copy of the map. Every other cell stays as it was."""

from typing import NamedTuple

import numpy as np

from pf_localization.analysis.map_changes.changes import (
    MapChange,
    find_differences,
    is_among,
    is_open,
    keys,
    mapped_at,
    square,
)
from pf_localization.analysis.map_changes.near_misses import find_near_misses, middles
from pf_localization.analysis.map_changes.sightings import (
    MAX_RANGE,
    Cells,
    Sightings,
    tolerance,
)
from pf_localization.geometry.se2 import FloatArray, compose
from pf_localization.maps.grid import (
    FREE,
    OCCUPIED,
    OCCUPIED_FROM,
    UNKNOWN,
    OccupancyGrid,
    check_map_size,
)

MARGIN = 10  # cells of unknown around what lies beyond the old map
_NONE: Cells = np.empty((0, 2), np.int64)
_SIDES = np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])


class RedrawnMap(NamedTuple):
    grid: OccupancyGrid
    before: OccupancyGrid  # the old map, grown to the same size
    corner: tuple[int, int]  # the column and row there of the old map's first cell
    changes: list[MapChange]  # those that were drawn, the largest first
    kept: list[MapChange]  # those that the mask held back


def redraw(grid: OccupancyGrid, sightings: Sightings, keep: OccupancyGrid | None) -> RedrawnMap:
    """The map `grid` as the sightings on it show it, but for where `keep` is occupied."""
    factor = round(sightings.grid.resolution / grid.resolution)

    def unprotected(cells: Cells) -> Cells:
        if keep is None:
            return cells
        return cells[keep.occupancy_at(grid.to_map(np.add(cells, 0.5))) < OCCUPIED_FROM]

    changes: list[MapChange] = []
    kept: list[MapChange] = []
    gone, new = [_NONE], [_NONE]
    differences = find_differences(sightings)
    for change in differences:
        if change.kind == "gone":
            gone.append(cells := unprotected(_within(change.cells, factor)))
        else:
            new.append(cells := unprotected(_surface(sightings, change.cells, factor)))
        (changes if len(cells) else kept).append(change)
    ghosts, missing = find_near_misses(
        sightings, _cells_of(differences, "gone"), _cells_of(differences, "new")
    )
    gone.append(unprotected(_within(ghosts, factor)))
    new.append(unprotected(_surface(sightings, missing, factor)))
    walls = np.concatenate(new)
    floor = unprotected(_within(_new_floor(sightings, walls // factor), factor))

    before, corner = _grown(grid, np.concatenate([walls, floor]))
    values = before.cells.copy()
    for where, value in ((floor, FREE), (np.concatenate(gone), FREE), (walls, OCCUPIED)):
        columns, rows = (where + corner).T
        inside = (columns < values.shape[1]) & (rows < values.shape[0])  # a block may overhang
        values[rows[inside], columns[inside]] = value
    after = OccupancyGrid(values, before.resolution, before.origin)
    return RedrawnMap(after, before, corner, changes, kept)


def _cells_of(changes: list[MapChange], kind: str) -> Cells:
    return np.concatenate([_NONE, *(change.cells for change in changes if change.kind == kind)])


def _surface(sightings: Sightings, cells: Cells, factor: int) -> Cells:
    """The map's cells along the middle of a surface."""
    around, centres = cells[:, None] + square(1), middles(sightings, cells)

    # Lines between neighbours leave no gap in a map that is finer than the sightings.
    order = np.argsort(keys(cells))
    first, step = np.nonzero(is_among(around, keys(cells)[order]))
    second = order[np.searchsorted(keys(cells)[order], keys(around[first, step]))]
    shares = np.linspace(0, 0.5, factor + 1)[:, None, None]
    points: FloatArray = centres[first] + shares * (centres[second] - centres[first])
    return np.unique(np.floor(points * factor).astype(np.int64).reshape(-1, 2), axis=0)


def _new_floor(sightings: Sightings, new_walls: Cells) -> Cells:
    """The unknown cells that were seen to be empty."""
    grid, clear, crossed = sightings.grid, [_NONE], [_NONE]
    for cells, records in sightings.seen():
        unknown = mapped_at(grid, cells) == UNKNOWN
        clear.append(cells[unknown & is_open(records)])
        crossed.append(cells[unknown & ~is_open(records) & (records["crossed"] > 0)])
    floor, waiting = [np.concatenate(clear)], np.concatenate(crossed)
    waiting = waiting[~is_among(waiting, np.sort(keys(new_walls)))]

    # No pass counts just before a surface, so the floor spreads the rest of the way up to it.
    for _ in range(round(float(tolerance(np.array(MAX_RANGE), grid.resolution)) / grid.resolution)):
        reached = is_among(waiting[:, None] + _SIDES, np.sort(keys(floor[-1]))).any(axis=1)
        floor.append(waiting[reached])
        waiting = waiting[~reached]
    return np.concatenate(floor)


def _within(blocks: Cells, factor: int) -> Cells:
    """The map's cells in each of the sightings'."""
    return (blocks[:, None] * factor + np.argwhere(np.ones((factor, factor)))).reshape(-1, 2)


def _grown(grid: OccupancyGrid, cells: Cells) -> tuple[OccupancyGrid, tuple[int, int]]:
    """The map with room for `cells`, on the same lattice, and where its first cell is now."""
    size = np.array(grid.cells.shape[::-1])
    overhang = np.array([-cells.min(axis=0, initial=0), cells.max(axis=0, initial=0) + 1 - size])
    (left, bottom), (right, top) = np.where(overhang > 0, overhang + MARGIN, 0).tolist()
    check_map_size(left + int(size[0]) + right, bottom + int(size[1]) + top)
    padded = np.pad(grid.cells, ((bottom, top), (left, right)), constant_values=UNKNOWN)
    origin = grid.origin
    if left or bottom:
        x, y, _ = compose(origin, (-left * grid.resolution, -bottom * grid.resolution, 0.0))
        origin = (round(x, 9), round(y, 9), origin[2])
    return OccupancyGrid(padded, grid.resolution, origin), (left, bottom)
