"""Beside a sure change: the surfaces that have moved by less than the tolerance.

A pallet that was replaced may have one side nearly where the old one's was. Left on the map, such
sides pull the pose, and more with each update. Elsewhere a miss so small may be the pose's error.
"""

import numpy as np

from pf_localization.analysis.map_changes.changes import (
    Mask,
    is_among,
    is_solid,
    keys,
    mapped_at,
    mean_ends,
    square,
    where,
)
from pf_localization.analysis.map_changes.sightings import MIN_VIEWS, Cells, Sightings
from pf_localization.geometry.se2 import FloatArray
from pf_localization.maps.grid import OCCUPIED_FROM

BESIDE = 0.5  # m; the side of a block. Those that touch a change's own are beside it.
REACH = 3  # cells; a larger miss is a sure change
SMALLEST_MISS = 0.8  # cells; a surface may be 0.71 from the centre of the cell that it is in
TIMES_USUAL = 2.0  # of the drive's median miss, which shows how exact the map and the poses are
OUTWEIGHED = 4  # a count that another exceeds this many times is noise, or a passer-by
MAX_SAMPLE = 5_000  # cells, for that median


def find_near_misses(sightings: Sightings, gone: Cells, new: Cells) -> tuple[Cells, Cells]:
    """More wall cells that have gone, and more cells of new surface, beside these sure ones."""
    grid = sightings.grid
    size = max(1, round(BESIDE / grid.resolution))
    blocks = np.unique(np.concatenate([gone, new]) // size, axis=0)
    beside = np.unique(keys(blocks[:, None] + square(1)))
    crossed, solid = [gone[:0]], [gone[:0]]
    for cells, records in sightings.seen():
        beams = records["crossed"]
        is_crossed = (beams >= MIN_VIEWS) & (beams // OUTWEIGHED >= records["hits"])
        crossed.append(cells[is_crossed & (mapped_at(grid, cells) >= OCCUPIED_FROM)])
        solid.append(cells[is_solid(records)])
    walls, surface = np.concatenate(crossed), np.concatenate(solid)

    misses = _misses(sightings, surface[:: len(surface) // MAX_SAMPLE + 1], keys(gone[:0]))
    if not (misses < REACH).any():
        return gone[:0], new[:0]
    limit = max(SMALLEST_MISS, TIMES_USUAL * float(np.median(misses[misses < REACH])))

    def is_ghost(cells: Cells) -> Mask:
        around = cells[:, None] + square(REACH)
        records = sightings.at(around)
        index, step = np.nonzero(records["hits"] > 0)
        gaps = np.hypot(*(middles(sightings, around[index, step]) - cells[index] - 0.5).T)
        is_met = np.bincount(index[gaps <= limit], minlength=len(cells)) > 0
        return np.asarray(is_solid(records).any(axis=1) & ~is_met)

    ghosts = where(walls[is_among(walls // size, beside)], is_ghost)
    cleared = np.sort(keys(np.concatenate([gone, ghosts])))

    def is_missing(cells: Cells) -> Mask:
        most = sightings.at(cells[:, None] + square(REACH))["hits"].max(axis=1)
        is_strong = sightings.at(cells)["hits"] >= most // OUTWEIGHED
        old, left = (_misses(sightings, cells, without) for without in (cleared[:0], cleared))
        return np.asarray(is_strong & (old < REACH) & (left > limit))

    return ghosts, where(surface[is_among(surface // size, beside)], is_missing)


def middles(sightings: Sightings, cells: Cells) -> FloatArray:
    """At each hit cell, the middle of the band over which noise has spread a surface's ends."""
    around = cells[:, None] + square(1)
    records = sightings.at(around)
    weights = records["hits"][..., None].astype(float)
    return np.asarray((weights * mean_ends(around, records)).sum(axis=1) / weights.sum(axis=1))


def _misses(sightings: Sightings, cells: Cells, cleared: Cells) -> FloatArray:
    """Cells from the surface at each to the nearest wall whose key is not among `cleared`."""
    around = cells[:, None] + square(REACH)
    is_wall = (mapped_at(sightings.grid, around) >= OCCUPIED_FROM) & ~is_among(around, cleared)
    gaps = np.linalg.norm(around + 0.5 - middles(sightings, cells)[:, None], axis=-1)
    return np.asarray(np.where(is_wall, gaps, np.inf).min(axis=1))
