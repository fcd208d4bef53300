import numpy as np
import pytest
from rooms import CRATE, SCREEN, room, sightings_of

from pf_localization.analysis.map_changes.merging import merge_newer
from pf_localization.analysis.map_changes.redrawing import redraw
from pf_localization.analysis.map_changes.sightings import Sightings
from pf_localization.geometry.se2 import compose
from pf_localization.maps.grid import FREE, OCCUPIED, UNKNOWN, OccupancyGrid

AROUND_CRATE = np.s_[28:52, 58:82]
CRATE_OUTLINE = 76  # cells


def updated(world, grid, keep=None, **options):
    return redraw(grid, sightings_of(world, grid, **options), keep)


def walls(cells):
    return np.count_nonzero(cells == OCCUPIED)


def test_it_draws_and_clears_and_touches_nothing_else():
    old = room(SCREEN)
    old.cells[38:42, 68:72] = 77  # inside the crate, where no beam goes
    new = updated(room(CRATE), old, duration=80, people=4).grid
    assert (new.origin, new.resolution) == (old.origin, old.resolution)
    assert (new.cells[SCREEN] == FREE).all()
    assert 0.9 * CRATE_OUTLINE < walls(new.cells[AROUND_CRATE]) < 2 * CRATE_OUTLINE
    assert (new.cells[38:42, 68:72] == 77).all()
    changed = new.cells != old.cells
    changed[AROUND_CRATE] = changed[SCREEN] = False
    assert not changed.any()


def test_a_second_round_changes_nothing():
    first = updated(room(CRATE), room(SCREEN), duration=80).grid
    second = updated(room(CRATE), first, seed=1)
    assert second.changes == []
    assert second.grid.fingerprint == first.fingerprint


def test_a_mask_protects_by_place_whatever_its_cells():
    mask = OccupancyGrid(np.full((2, 3), OCCUPIED, np.int8), 1.0, (7.0, 5.0, 0.0))
    result = updated(room(CRATE), room(SCREEN), mask)
    assert (result.grid.cells[SCREEN] == OCCUPIED).all()
    assert [change.kind for change in result.kept] == ["gone"]
    assert {change.kind for change in result.changes} == {"new"}


@pytest.mark.parametrize("origin", [(0.0, 0.0, 0.0), (-7.3, 21.0, 2.0)])
def test_the_map_grows_in_its_own_frame(origin):
    world = room(origin=origin)
    part = OccupancyGrid(world.cells[40:, 100:].copy(), 0.05, compose(origin, (5.0, 2.0, 0.0)))
    new = updated(world, part).grid

    def cells_at(window):
        cells = np.moveaxis(np.mgrid[window][::-1], 0, -1)
        return new.occupancy_at(world.to_map(cells.reshape(-1, 2) + 0.5)).reshape(cells.shape[:2])

    assert (cells_at(np.s_[40:160, 100:240]) == part.cells).all()
    assert (cells_at(np.s_[4:156, 4:100]) == FREE).mean() > 0.99
    assert (cells_at(np.s_[4:156, 1:3]) == OCCUPIED).any(axis=1).mean() > 0.95
    assert (cells_at(np.s_[4:156, -8:-2]) == UNKNOWN).all()


def test_a_fine_map_keeps_its_resolution_and_gets_thin_walls():
    fine = OccupancyGrid(room(SCREEN).cells.repeat(5, 0).repeat(5, 1), 0.01)
    new = updated(room(CRATE), fine, duration=80).grid
    assert (new.resolution, new.cells.shape) == (0.01, fine.cells.shape)
    assert not new.cells[550:560, 800:950].any()
    face = new.cells[140:160, 310:390] == OCCUPIED  # the crate's lower one is at row 150
    assert face.any(axis=0).all()
    assert not face[:7].any() and not face[13:].any()


@pytest.mark.parametrize("newest_has_it", [False, True])
@pytest.mark.parametrize("mapped", [False, True])
def test_the_newest_drive_outweighs_all_older_ones(mapped, newest_has_it):
    grid = room(SCREEN) if mapped else room()
    older = sightings_of(room() if newest_has_it else room(SCREEN), grid)
    newest = sightings_of(room(SCREEN) if newest_has_it else room(), grid, seed=1)
    total = Sightings(grid)
    for day, drive in enumerate([older] * 5 + [newest]):
        for cells, records in drive.seen():
            merge_newer(total, cells, records, day * 86_400.0)
    there = redraw(grid, total, None).grid.cells[108:114, 160:190] == OCCUPIED
    assert there.any(axis=0).mean() > 0.9 if newest_has_it else not there.any()


def test_a_side_that_moved_slightly_is_redrawn_only_beside_a_sure_change():
    def crate(bottom, right):
        """Its outline, as a survey draws it."""
        grid = room(np.s_[bottom:50, 60:right])
        grid.cells[bottom + 1 : 49, 61 : right - 1] = UNKNOWN
        return grid

    def lower_side(world):
        new = updated(world, crate(30, 80), duration=80).grid
        return (new.cells[28:34, 72:78] == OCCUPIED).all(axis=1).nonzero()[0] + 28

    assert 30 in lower_side(crate(32, 80))
    assert 30 not in lower_side(crate(32, 90))
