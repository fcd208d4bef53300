"""Maps that are edited, replaced, or end before the drive does."""

from dataclasses import replace

import numpy as np
import pytest
from library_runs import Run, assert_never_wrong, localizer_for, record, track

from pf_localization.maps.grid import OccupancyGrid
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.parameters import Parameters


def test_an_edit_of_the_map_neither_stops_nor_moves_the_pose(twins):
    grid, steps = twins
    localizer = localizer_for(grid, steps[0].truth)
    Run(localizer, steps[:30])
    cells = grid.cells.copy()
    cells[tuple(np.argwhere(cells == 100)[0])] = 0
    localizer.set_map(PreparedMap(replace(grid, cells=cells), Parameters()))
    run = Run(localizer, steps[30:60])
    assert run.tracking.all() and run.rmse < 0.01


def test_a_pose_that_comes_with_another_map_is_still_checked(office):
    grid, steps = office
    localizer = localizer_for(grid, steps[0].truth)
    Run(localizer, steps[:30])
    other, there = record("warehouse", duration=1)
    localizer.set_map(PreparedMap(other, Parameters()))
    localizer.set_pose(there[0].truth)
    assert not Run(localizer, steps[30:60]).tracking.any()


@pytest.mark.parametrize("scale", [0.98, 1.02])
def test_a_map_drawn_at_the_wrong_scale_is_tracked_in_its_own_frame(office, scale):
    grid, steps = office
    x, y, yaw = grid.origin
    drawn = OccupancyGrid(grid.cells, scale * grid.resolution, (scale * x, scale * y, yaw))
    steps = [replace(s, truth=(scale * s.truth[0], scale * s.truth[1], s.truth[2])) for s in steps]
    assert track(drawn, steps).rmse < 0.03


@pytest.fixture(scope="module")
def half_mapped():
    """It starts in the mapped part and leaves it. Also returns the m past the edge."""
    grid, steps = record(duration=170)
    steps, half = steps[150:], 170
    past_edge = grid.to_cells(np.array([step.truth[:2] for step in steps]))[:, 0] - half
    left = OccupancyGrid(grid.cells[:, :half].copy(), grid.resolution, grid.origin)
    return left, steps, past_edge * grid.resolution


def test_off_the_map_it_keeps_tracking_says_so_and_rejoins(half_mapped):
    grid, steps, past_edge = half_mapped
    run = track(grid, steps)
    off_map = np.array([estimate.off_map for estimate in run.estimates])
    assert run.tracking.all() and run.errors.max() < 0.2
    assert off_map[past_edge > 6].mean() > 0.9 and not off_map[0]
    returned = (past_edge < -3) & (np.arange(len(steps)) > np.argmax(past_edge > 6))
    assert np.median(run.errors[returned]) < 0.01


def test_off_the_map_it_is_lost_once_it_is_too_uncertain(half_mapped):
    grid, steps, past_edge = half_mapped
    run = track(grid, steps, max_uncertainty=0.03)
    assert "lost" in run.states[past_edge > 6] and run.tracking[past_edge < -3].mean() > 0.8
    assert_never_wrong(run)
