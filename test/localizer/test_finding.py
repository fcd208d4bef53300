"""Starting without a pose, checking given ones, and recovering."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from library_runs import Run, localizer_for, record, track

from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import compose, is_near, transform_points
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.models.scan import Scan
from pf_localization.simulator.floor_plans import FLOOR_PLANS


@pytest.fixture(scope="module")
def office():
    return record(duration=40)


@pytest.fixture(scope="module")
def twins():
    return record("twin_rooms", duration=15)


def assert_never_wrong(run):
    assert np.all(run.errors[run.tracking] < 0.3)


@pytest.mark.parametrize("first", [0, 100, 200, 300])
@pytest.mark.parametrize("outside", [-1, 0], ids=["outside unknown", "outside free"])
def test_the_robot_is_found_within_a_metre(office, first, outside):
    grid, steps = office
    grid = replace(grid, cells=np.where(grid.cells < 0, outside, grid.cells).astype(np.int8))
    run = Run(localizer_for(grid), steps[first : first + 17])
    assert_never_wrong(run)
    assert run.errors[-1] < 0.01


def test_identical_rooms_stay_undecided_and_show_both(twins):
    grid, steps = twins
    run = Run(localizer_for(grid), steps)
    assert set(run.states) == {"searching"} and np.isnan(run.errors).all()
    last = run.estimates[-1]
    assert len(last.candidates) == 2
    assert any(is_near(pose, steps[-1].truth, 0.4, 0.5) for pose in last.candidates)
    near = np.hypot(*(last.particles.states[:, :2] - steps[-1].truth[:2]).T) < 1
    assert last.particles.expectation(1.0 * near) == pytest.approx(0.5, abs=0.3)


def test_how_identical_rooms_fall_on_the_grid_does_not_decide(monkeypatch):
    plan = FLOOR_PLANS["twin_rooms"]()
    first = plan.outlines[0]
    askew = transform_points((14.02, 0.0, 0.6), np.array(first)).tolist()
    inside = [(2, 2), compose((14.02, 0.0, 0.6), (2, 2, 0))[:2]]
    plan = replace(plan, outlines=[first, askew], inside=inside, furniture=[])
    monkeypatch.setitem(FLOOR_PLANS, "twin_rooms", lambda: plan)
    grid, steps = record("twin_rooms", duration=15, people=4)
    run = Run(localizer_for(grid), steps)
    assert not run.tracking.any() and len(run.estimates[-1].candidates) == 2


def test_identical_rooms_with_a_given_pose_are_tracked(twins):
    run = track(*twins)
    assert run.tracking.all() and run.rmse < 0.005


@pytest.mark.parametrize("world", ["office", "warehouse"])
@pytest.mark.parametrize("seed", [0, 1, 2])
def test_a_kidnap_is_reported_and_recovered_from(world, seed):
    run = track(*record(world, seed=seed, duration=14, kidnap_at=5.0))
    assert "lost" in run.states[49:53]
    assert np.sum(run.errors[run.tracking] > 0.3) <= 2
    # The warehouse's aisles are identical: there, never being wrong is all that can be asked.
    assert run.errors[-1] < 0.02 or (world == "warehouse" and not run.tracking[-1])


def test_on_the_wrong_map_the_pose_stops_after_the_timeout(office):
    grid, steps = office
    elsewhere = record("warehouse", duration=15)[1]
    carried = [
        replace(step, odometry=compose(steps[49].odometry, step.odometry), time=step.time + 5)
        for step in elsewhere
    ]
    run = track(grid, steps[:50] + carried)
    assert set(run.states[50:]) == {"lost"}
    assert np.isfinite(run.errors[50:69]).all() and np.isnan(run.errors[71:]).all()


def test_driving_off_the_map_is_lost_and_returning_is_found():
    grid, steps = record(duration=170)
    steps, half = steps[150:], 170  # it starts in the left part, and leaves it twice
    left = OccupancyGrid(grid.cells[:, :half].copy(), grid.resolution, grid.origin)
    past_edge = grid.to_cells(np.array([step.truth[:2] for step in steps]))[:, 0] - half
    run = track(left, steps)
    assert past_edge[0] < 0 and not run.tracking[past_edge > 120].any()
    returned = (past_edge < -60) & (np.arange(len(steps)) > np.argmax(past_edge > 120))
    assert returned.any() and run.tracking[returned].mean() > 0.9
    assert_never_wrong(run)


def test_a_rough_click_snaps_and_a_wrong_pose_ends_in_the_right_one(office):
    grid, steps = office
    clicked = localizer_for(grid)
    clicked.set_pose(compose(steps[0].truth, (0.6, -0.5, 0.35)), np.diag([0.25, 0.25, 0.068]))
    assert Run(clicked, steps[:1]).errors[0] < 0.02
    for wrong in ((0.0, 0.0, 0.0), steps[300].truth, (1e5, 0.0, 1.0)):
        run = Run(localizer_for(grid, wrong), steps[:15])
        assert_never_wrong(run)
        assert run.errors[-1] < 0.01


def test_a_wrong_pose_does_not_displace_a_healthy_track(office):
    grid, steps = office
    localizer = localizer_for(grid, steps[0].truth)
    for index, step in enumerate(steps[:30]):
        assert Run(localizer, [step]).errors[0] < 0.01
        localizer.set_pose(steps[300].truth if index % 2 else (0.0, 0.0, 0.0))
    assert localizer.poses_refused == 29  # the last has not met a scan


def test_a_saved_pose_settles_a_tie_only_if_the_view_is_the_same():
    grid, steps = record("twin_rooms", parked=True, duration=3)
    before = localizer_for(grid, steps[0].truth)
    Run(before, steps[:5])
    memory = before.memory()

    def restart(memory):
        localizer = localizer_for(grid)
        localizer.recall(memory)
        return Run(localizer, steps[10:])

    assert restart(memory).rmse < 0.01
    with_a_box = memory.points.copy()
    with_a_box[:20] /= 2  # it stood beside something that is not in this room
    assert not restart(replace(memory, points=with_a_box)).tracking.any()
    assert not restart(replace(memory, map_fingerprint="another")).tracking.any()


def test_a_covered_lidar_is_lost_and_resumes_in_the_same_twin(twins):
    grid, steps = twins
    covered = [replace(step, scan=Scan.from_points(step.scan.points / 40)) for step in steps[30:60]]
    run = track(grid, steps[:30] + covered + steps[60:])
    assert run.states[59] == "lost" and run.tracking[90:].all()
    assert_never_wrong(run)


def test_updates_go_on_while_a_search_is_busy_on_the_worker(office):
    grid, steps = office
    release = threading.Event()
    with ThreadPoolExecutor(1) as worker:
        worker.submit(release.wait, 30)
        localizer = localizer_for(grid, executor=worker)
        waiting = Run(localizer, steps[:10])
        release.set()
        for step in steps[10:25]:
            worker.submit(int).result()
            run = Run(localizer, [step])
    assert not waiting.tracking.any() and run.errors[0] < 0.01


def test_values_that_are_not_finite_are_refused(office):
    localizer = localizer_for(office[0])
    with pytest.raises(LocalizationError, match="pose"):
        localizer.set_pose((np.nan, 0.0, 0.0))
    with pytest.raises(LocalizationError, match="covariance"):
        localizer.set_pose((0.0, 1.0, 0.0), np.full((3, 3), np.inf))
    with pytest.raises(LocalizationError, match="odometry"):
        localizer.update(office[1][0].scan, (0.0, np.inf, 0.0), 0.0)
