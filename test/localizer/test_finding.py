"""Starting without a pose, and recovering."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from library_runs import Run, assert_never_wrong, localizer_for, record, spliced, track

from pf_localization.geometry.se2 import compose, is_near, transform_points
from pf_localization.models.scan import Scan
from pf_localization.parameters import Parameters
from pf_localization.simulator.drive import Lidar
from pf_localization.simulator.floor_plans import FLOOR_PLANS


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
    assert sum(last.candidate_weights[:2]) > 0.99
    assert any(is_near(pose, steps[-1].truth, 0.4, 0.5) for pose in last.candidates)
    near = np.hypot(*(last.particles.states[:, :2] - steps[-1].truth[:2]).T) < 1
    here = [is_near(pose, steps[-1].truth, 0.4, 0.5) for pose in last.candidates]
    weight = np.dot(here, last.candidate_weights) / sum(last.candidate_weights)
    assert 0.2 < weight < 0.8 and last.particles.expectation(1.0 * near) == pytest.approx(
        weight, abs=0.01
    )


def test_how_identical_rooms_fall_on_the_grid_does_not_decide(monkeypatch):
    plan = FLOOR_PLANS["twin_rooms"]()
    first = plan.outlines[0]
    askew = transform_points((14.02, 0.0, 0.6), np.array(first)).tolist()
    inside = [(2, 2), compose((14.02, 0.0, 0.6), (2, 2, 0))[:2]]
    plan = replace(plan, outlines=[first, askew], inside=inside, furniture=[])
    monkeypatch.setitem(FLOOR_PLANS, "twin_rooms", lambda: plan)
    grid, steps = record("twin_rooms", duration=15, people=4)
    run = Run(localizer_for(grid), steps)
    assert not run.tracking.any() and sum(run.estimates[-1].candidate_weights[:2]) > 0.99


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


def test_after_a_clear_break_no_pose_is_sent(office):
    grid, steps = office
    elsewhere = record("warehouse", duration=15)[1]
    run = track(grid, steps[:50] + spliced(steps[49], elsewhere))
    assert set(run.states[50:]) == {"lost"} and np.isnan(run.errors[50:]).all()


@pytest.mark.parametrize("first", [150, 250, 330])
def test_a_kidnap_is_seen_through_a_narrow_view(first):
    grid, steps = record(duration=40, lidars=(Lidar(field_of_view=math.radians(60), beams=120),))
    run = track(grid, steps[:50] + spliced(steps[49], steps[first:]))
    assert run.tracking[10:50].all()
    assert np.sum(run.errors[run.tracking] > 0.3) <= 2


def test_a_gap_in_the_scans_is_bridged_even_between_identical_rooms(twins):
    grid, steps = twins
    run = track(grid, steps[:40] + steps[80:])
    assert run.tracking.all() and run.rmse < 0.02


def test_the_worker_and_the_inline_search_decide_alike(office):
    grid, steps = office
    with ThreadPoolExecutor(1) as worker:
        localizer, threaded = localizer_for(grid, executor=worker), []
        for step in steps[100:140]:
            threaded += Run(localizer, [step]).estimates
            worker.submit(int).result()
    inline = Run(localizer_for(grid), steps[100:140])
    assert abs(sum(e.pose is not None for e in threaded) - inline.tracking.sum()) <= 4
    assert threaded[-1].pose == pytest.approx(inline.estimates[-1].pose, abs=0.01)


def test_a_change_of_parameters_reaches_every_hypothesis(twins):
    grid, steps = twins
    localizer = localizer_for(grid)
    Run(localizer, steps[:60])
    localizer.set_parameters(Parameters(min_particles=77, max_particles=77, resample_threshold=1.0))
    last = Run(localizer, steps[60:80]).estimates[-1]
    assert len(last.particles) == 2 * 77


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
    elsewhere = steps[0].scan.points * 0.6  # it was switched off in a smaller room
    assert not restart(replace(memory, points=elsewhere)).tracking.any()
    assert not restart(replace(memory, map_fingerprint="another")).tracking.any()


def test_a_covered_lidar_leaves_the_pose_to_the_wheels_and_then_in_the_same_twin(twins):
    grid, steps = twins
    covered = [replace(step, scan=Scan.from_points(step.scan.points / 40)) for step in steps[30:60]]
    run = track(grid, steps[:30] + covered + steps[60:])
    assert run.tracking[90:].all() and run.errors[-1] < 0.01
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
