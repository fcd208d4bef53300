"""Giving a map back its unknown cells, where its thresholds have made them read as free.

Nav2's saver writes `free_thresh: 0.25`, under which the unknown grey is free. Then the inside of
each wall is a room, and the wall's back a face that beams can hit.
"""

import numpy as np
from numpy.typing import NDArray

from pf_localization.kernels import kernel
from pf_localization.maps.grid import FREE_BELOW, UNKNOWN

FEW_UNKNOWN = 0.01  # of the cells; a map with more has kept its own
SLIT = 0.3  # m between two walls, under which nobody has looked in
OPEN_DIRECTIONS = 3  # of 8 that lead off the map, as they do behind a straight outer wall

Cells = NDArray[np.int8]


def with_unknown_space(cells: Cells, resolution: float) -> Cells:
    """The cells, with those inside walls and outside the building as unknown."""
    if np.count_nonzero(cells < 0) > FEW_UNKNOWN * cells.size:
        return cells
    free = np.pad((cells >= 0) & (cells < FREE_BELOW), 1, constant_values=True).view(np.uint8)
    votes = np.zeros_like(free)
    for step in (1, -1):
        _count_ways_out(free, step, votes)
    _mark_slits(free, round(SLIT / resolution), votes)
    return np.where(votes[1:-1, 1:-1] >= OPEN_DIRECTIONS, np.int8(UNKNOWN), cells)


@kernel
def _count_ways_out(free: NDArray[np.uint8], step: int, votes: NDArray[np.uint8]) -> None:
    """Add a vote for each of four directions in which only free cells lie up to the border."""
    height, width = free.shape
    before, now = np.ones((3, width), np.uint8), np.ones((3, width), np.uint8)
    for row in range(1, height - 1) if step > 0 else range(height - 2, 0, -1):
        here, last, line = free[row], free[row - step], votes[row]
        for at in range(1, width - 1):
            # A diagonal must not slip between two cells of a wall that only share a corner.
            passable = here[at] & last[at]
            now[0, at] = before[0, at - 1] & passable & here[at - 1]
            now[1, at] = before[1, at] & passable
            now[2, at] = before[2, at + 1] & passable & here[at + 1]
            line[at] += now[0, at] + now[1, at] + now[2, at]
        at = 1 if step > 0 else width - 2
        while 0 < at < width - 1 and here[at]:
            line[at] += 1
            at += step
        before, now = now, before


@kernel
def _mark_slits(free: NDArray[np.uint8], longest: int, votes: NDArray[np.uint8]) -> None:
    """Give every vote to short runs of free cells, along rows and along columns."""
    height, width = free.shape
    runs_up = np.full(width, longest + 1)
    for row in range(height):
        run = longest + 1
        for column in range(width):
            if free[row, column]:
                run += 1
                runs_up[column] += 1
                continue
            for back in range(run if run <= longest else 0):
                votes[row, column - 1 - back] = OPEN_DIRECTIONS
            for back in range(runs_up[column] if runs_up[column] <= longest else 0):
                votes[row - 1 - back, column] = OPEN_DIRECTIONS
            run = runs_up[column] = 0
