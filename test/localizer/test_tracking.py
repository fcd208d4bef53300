"""Accuracy and covariance from a known start, against the simulator's ground truth."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from library_runs import Run, localizer_for, record, track

from benchmarks.accuracy import score
from benchmarks.integrity import grade
from pf_localization.geometry.se2 import between, compose, is_near
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.maps.map_file import load_map
from pf_localization.models.scan import Scan
from pf_localization.parameter_file import read_parameter_file
from pf_localization.simulator.drive import Lidar

ROOT = Path(__file__).parents[2]


def with_odometry(steps, alter):
    """The drive with each odometry increment changed by `alter(index, increment)`."""
    changed = [steps[0]]
    for index in range(1, len(steps)):
        increment = alter(index, between(steps[index - 1].odometry, steps[index].odometry))
        changed.append(replace(steps[index], odometry=compose(changed[-1].odometry, increment)))
    return changed


def share_in_ellipse(run, steps):
    misses = [np.subtract(e.pose, s.truth)[:2] for e, s in zip(run.estimates, steps, strict=True)]
    pairs = zip(misses, run.estimates, strict=True)
    return np.mean([m @ np.linalg.solve(e.covariance[:2, :2], m) < 5.991 for m, e in pairs])


def test_the_defaults_track_to_millimetres_with_a_tight_honest_covariance(office):
    run = track(*office)
    assert run.rmse < 0.004
    assert share_in_ellipse(run, office[1]) > 0.95
    assert np.median([np.trace(e.covariance[:2, :2]) for e in run.estimates]) < 0.04**2
    assert np.median([estimate.ess for estimate in run.estimates]) > 150


def test_one_seed_gives_one_result(office):
    grid, steps = office
    first, second = (Run(localizer_for(grid), steps[:40]) for _ in range(2))
    assert [e.pose for e in first.estimates] == [e.pose for e in second.estimates]


@pytest.mark.parametrize(
    "parameters",
    [
        {"laser_model_type": "beam"},
        {"laser_model_type": "likelihood_field_prob"},
        {"proposal": "motion"},
        {"resampler": "residual", "resample_interval": 3},
        {"min_particles": 6000, "max_particles": 6000, "threads": 2},
        # Nav2's stock values
        {f"alpha{n}": 0.2 for n in range(1, 6)}
        | {"max_beams": 60, "sigma_hit": 0.2, "update_min_d": 0.25, "update_min_a": 0.2},
    ],
    ids=lambda parameters: next(iter(parameters)),
)
def test_other_settings_cost_no_accuracy(office, parameters):
    grid, steps = office[0], office[1][:120]
    assert track(grid, steps, **parameters).rmse < 0.004
    # The refinement would hide a filter that does not work, so start the bare one off the truth.
    bare = localizer_for(grid, refine_pose=False, global_search=False, **parameters)
    bare.set_pose(compose(steps[0].truth, (0.15, -0.1, 0.03)), np.diag([0.15, 0.15, 0.05]) ** 2)
    assert np.median(Run(bare, steps).errors) < 0.03


@pytest.mark.parametrize(
    "alter",
    [
        lambda i, step: (-step[0], -step[1], step[2]) if 80 < i < 140 else step,
        lambda i, step: (0.0, 0.0, 0.0) if 80 < i < 95 else step,
        lambda i, step: (2 * step[0], 0.0, 1.5 * step[2]) if 80 < i < 120 else step,
        lambda i, step: (step[0] + 0.25, step[1], step[2] + 0.1) if i % 50 == 0 else step,
        lambda i, step: (step[0], step[1] + 0.3 * step[0], step[2]),
    ],
    ids=["reversed", "stalled", "slipping", "bursts", "unreported strafing"],
)
def test_bad_odometry_is_survived(office, alter):
    run = track(office[0], with_odometry(office[1], alter))
    assert run.tracking.all()
    assert np.quantile(run.errors, 0.95) < 0.01 and run.errors.max() < 0.3


def test_with_no_odometry_the_scans_alone_track_and_late_odometry_is_no_jump(office):
    grid, steps = office
    run = track(grid, [replace(step, odometry=None) for step in steps[:200]] + steps[200:])
    assert run.tracking.all() and run.errors.max() < 0.02


@pytest.mark.parametrize("speed", [0.0, 3.0], ids=["dead encoders", "spinning wheels"])
def test_where_wheels_fail_in_a_bare_corridor_the_covariance_holds_the_truth(speed):
    grid, steps = record("corridor", duration=50, lidars=(Lidar(max_range=6, beams=180),))
    failing = with_odometry(steps, lambda i, s: (s[0] * speed, *s[1:]) if 400 < i < 430 else s)
    run = track(grid, failing)
    assert run.tracking.all() and not any(
        grade(estimate, step.truth).misleading
        for estimate, step in zip(run.estimates, steps, strict=True)
    )


@pytest.mark.parametrize(("every", "beams"), [(17, 360), (1, 45), (1, 2000)])
def test_the_scan_rate_and_beam_count_hardly_matter(every, beams):
    grid, steps = record(duration=40 if every > 1 else 10, lidars=(Lidar(beams=beams),))
    assert track(grid, steps[::every]).rmse < 0.008


@pytest.mark.parametrize(
    ("world", "options"), [("office", {"people": 14}), ("warehouse", {"moved_furniture": 0.4})]
)
def test_crowds_and_moved_furniture_neither_lose_nor_move_the_pose(world, options):
    run = track(*record(world, duration=40, **options))
    assert run.tracking.all() and run.rmse < 0.01


@pytest.mark.parametrize("world", ["corridor", "hall"])
@pytest.mark.parametrize("seed", [0, 1])
def test_where_little_else_is_seen_people_do_not_drag_the_pose(world, seed):
    lidar = Lidar(field_of_view=math.pi, max_range=6)
    grid, steps = record(world, seed=seed, duration=40, people=3, lidars=(lidar,))
    run = track(grid, steps)
    assert run.tracking.all() and share_in_ellipse(run, steps) > 0.9


@pytest.mark.parametrize("resolution", [0.01, 0.05, 0.2])
def test_solid_black_walls_at_any_resolution(resolution):
    y, x = (np.indices((round(8 / resolution), round(10 / resolution))) + 0.5) * resolution
    free = (x > 1) & (y > 1) & (x + y / 3 < 9.5) & (y < 7) & (np.hypot(x - 4, y - 4) > 0.8)
    grid = OccupancyGrid(np.where(free, 0, 100).astype(np.int8), resolution, (3.0, 1.0, -0.7))
    assert track(*record(grid, duration=15)).rmse < max(resolution / 4, 0.005)


def test_the_covariance_grows_along_a_corridor_and_stays_honest():
    grid, steps = record("corridor", duration=115, lidars=(Lidar(max_range=8, beams=180),))
    run = track(grid, steps)
    assert run.tracking.all() and share_in_ellipse(run, steps) > 0.9
    along, across, _ = np.sqrt(run.estimates[700].covariance.diagonal())
    assert along > 0.3 and across < 0.04
    assert run.errors[-1] < 0.02  # the far end is in view


def test_with_neither_returns_nor_odometry_the_pose_stops(office):
    grid, steps = office
    blind = [replace(step, scan=Scan.from_points([]), odometry=None) for step in steps[20:]]
    run = track(grid, steps[:20] + blind)
    assert run.tracking[:25].all() and run.states[-1] == "lost"


def test_a_parked_robot_snaps_into_place_and_stays_while_odometry_creeps():
    grid, steps = record(parked=True, duration=300, yaw_creep=0.01, lidars=(Lidar(rate=4),))
    run = Run(localizer_for(grid, compose(steps[0].truth, (0.28, 0.28, math.radians(8)))), steps)
    assert all(is_near(e.pose, steps[0].truth, 0.02, math.radians(0.5)) for e in run.estimates[8:])
    assert np.trace(run.estimates[-1].covariance) > 0.8 * np.trace(run.estimates[8].covariance)


def test_the_textbook_filter_degenerates_without_resampling(office):
    textbook = read_parameter_file(ROOT / "config" / "textbook.yaml", pytest.fail)
    sir, sis = (
        track(office[0], office[1][:300], **{**textbook, "resample_threshold": t})
        for t in (0.5, 0.0)
    )
    assert (
        np.median([e.ess for e in sis.estimates])
        < 3
        < 30
        < np.median([e.ess for e in sir.estimates])
    )
    assert not any(e.resampled for e in sis.estimates)
    assert sir.rmse < 0.02 and sis.rmse > 5 * sir.rmse


def test_kld_sampling_shrinks_a_scattered_cloud_as_it_converges(office):
    grid, steps = office
    localizer = localizer_for(grid, global_search=False, max_particles=100_000, sigma_hit=0.3)
    run = Run(localizer, steps[:60])
    assert (len(run.estimates[0].particles), len(run.estimates[-1].particles)) == (100_000, 500)
    assert run.errors[-1] < 0.01


@pytest.mark.parametrize(
    ("drive", "most"),
    {
        "intel": 0.056,
        "fr079": 0.042,
        "fr101": 0.036,
        "killian": 0.29,
        "sim_office": 0.004,
        "sim_crowd": 0.01,
        "sim_racer": 0.01,
        "sim_restocked": 0.01,
    }.items(),
)
def test_recorded_drives(shared_data, drive, most):
    # The real logs' references give the lidar's pose at each scan, whatever its stamp.
    result = score(shared_data / "drives" / drive, {"calibrate": drive.startswith("sim")})
    assert result.rmse <= most and result.spread < 0.08 and result.inside >= 0.9
    assert result.lost <= 5 and result.available > 0.94


@pytest.mark.parametrize(
    "name",
    ["cartographer_floor", "forza_track", "mit_basement_yaw", "nav2_depot", "turtlebot4_maze"],
)
def test_drives_on_saved_maps_track_within_half_a_cell(shared_data, name):
    grid = load_map(next((shared_data / "maps" / name).glob("*.yaml")))
    assert track(*record(grid, seed=11)).rmse < grid.resolution / 2
