"""What lidar drivers really send."""

import math

import numpy as np
import pytest
from pipeline_harness import Run, cloud_message

from pf_localization.localizer.estimate import State
from pf_localization.simulator.drive import Lidar

RACER = {"speed": 1.8, "turn_rate": 2.5, "duration": 20, "lidars": (Lidar(sweep_time=0.1),)}
# m, rad. Its turn rate steps by up to 5 rad/s between two odometry samples, 20 ms apart.
RACER_ERROR = (0.03, 5 * 0.02 / 4)


def reverse(scan):
    scan.angle_min, scan.angle_max = scan.angle_max, scan.angle_min
    scan.angle_increment, scan.ranges = -scan.angle_increment, scan.ranges[::-1]


def rms(run, start=0.0):
    return np.sqrt((run.errors(start) ** 2).mean(axis=0))


def test_an_upside_down_lidar():
    run = Run(lidars=(Lidar(mounting=(0.2, -0.1, 1.0), upside_down=True),)).play()
    run.assert_tracks()
    assert (rms(run) < 1.5 * rms(Run().play())).all()


def test_a_negative_angle_increment():
    run = Run()
    for event in run.on("/scan"):
        reverse(event.message)
    run.play().assert_tracks()
    assert (rms(run) < 1.2 * rms(Run().play())).all()


def test_a_beam_count_that_varies():
    run, counts = Run(lidars=()), (455, 454, 460)
    for index, beams in enumerate(counts):
        other = Run(lidars=(Lidar(beams=beams, max_range=30),))
        run.events += other.on("/tf_static") + other.on("/scan")[index::3]
    run.play().assert_tracks()
    assert [len(result.estimate.points) for result in run.results[:6]] == [*counts, *counts]


def test_ranges_that_are_no_returns_are_never_obstacles():
    run, rng = Run(), np.random.default_rng(0)
    valid = []
    for event in run.on("/scan"):
        ranges = event.message.ranges
        ranges[::2] = rng.choice([0.0, math.nan, math.inf, -math.inf, -1, 0.04, 12.0, 65.5], 180)
        valid.append(np.sum(ranges[1::2] < 11.988))
    run.play().assert_tracks()
    assert [len(result.estimate.points) for result in run.results] == valid


def test_no_returns_means_odometry_with_a_growing_covariance():
    run = Run("hall", duration=24, speed=1.5, odometry_rate=20).play()
    blind = [result for result in run.results if not len(result.estimate.points)]
    assert len(blind) > 30
    assert run.states() == {State.TRACKING}
    assert "no_returns" in run.told()
    spreads = [np.trace(result.estimate.covariance[:2, :2]) for result in blind[:30]]
    assert spreads[0] < spreads[10] < spreads[20] < spreads[29]
    for result, (error, _) in zip(run.results, run.errors(), strict=True):
        assert error < 3 * math.sqrt(np.trace(result.estimate.covariance[:2, :2]))
    run.assert_tracks(23.5, within=(0.05, 0.01))


@pytest.mark.parametrize("increment", [153333.0, 1.47 / 360, -1.0, math.nan, math.inf])
def test_beam_timing_that_cannot_fit_the_period_is_disregarded(increment):
    run = Run()
    for event in run.on("/scan"):
        event.message.time_increment = increment
    run.play().assert_tracks()
    assert run.told() == ["beam_timing"]


@pytest.fixture(scope="module")
def uncorrected():
    run = Run(**RACER)
    for event in run.on("/scan"):
        event.message.time_increment = 0.0
    return rms(run.play(calibrate=False))


def test_skewed_scans_are_straightened(uncorrected):
    run = Run(**RACER).play()
    run.assert_tracks(within=RACER_ERROR)
    assert (rms(run) < uncorrected / 4).all()


def test_beams_listed_opposite_to_the_order_measured(uncorrected):
    run = Run(**RACER)
    for event in run.on("/scan"):
        reverse(event.message)
    run.play().assert_tracks(5, within=RACER_ERROR)
    assert (rms(run) < uncorrected).all()


def test_a_negative_time_increment_from_the_last_beam_measured():
    run = Run(**RACER)
    for event in run.on("/scan"):
        reverse(event.message)
        event.message.time_increment *= -1
        event.restamp(0.1 * 359 / 360)
        event.time += 0.1 * 359 / 360
    run.play().assert_tracks(within=RACER_ERROR)


def test_scans_that_the_driver_has_straightened_are_not_bent_again():
    run = Run(**{**RACER, "lidars": (Lidar(),)})
    for event in run.on("/scan"):
        event.message.time_increment = 0.1 / 360
    run.play().assert_tracks(5, 19.8, within=RACER_ERROR)


def test_scans_stamped_at_the_end_of_their_sweep():
    run = Run(**RACER)
    for event in run.on("/scan"):
        event.restamp(0.1)
        event.time += 0.1
    run.play().assert_tracks(8, 19.8, within=RACER_ERROR)


def test_a_point_cloud_serves_as_a_scan():
    run = Run(duration=4)
    for event in run.on("/scan"):
        ranges = np.nan_to_num(event.message.ranges, posinf=math.nan)
        ends = ranges * np.exp(1j * np.linspace(-math.pi, math.pi, 360, endpoint=False))
        wall = np.column_stack([ends.real, ends.imag, np.full(360, 0.3)])
        floor, ceiling = wall * (0.5, 0.5, 0) - (0, 0, 0.2), wall * (0.3, 0.3, 0) + (0, 0, 2.6)
        event.topic = "/cloud"
        event.message = cloud_message(np.vstack([floor, wall, ceiling]), event.message.header)
    run.play(cloud_topic="cloud").assert_tracks()
