"""Odometry that glitches, resets or creeps."""

import math

import numpy as np
import pytest
from pipeline_harness import Run

from pf_localization.geometry.se2 import IDENTITY, between, compose
from pf_localization.simulator import messages
from pf_localization.simulator.drive import Lidar


def assert_continuous(run, within=0.03):
    """The odometry that the filter gets is that of the unspoilt drive."""
    clean = Run(duration=5).play().results[-1]
    assert between(clean.odometry, run.results[-1].odometry) == pytest.approx(IDENTITY, abs=within)


@pytest.mark.parametrize("value", [math.nan, math.inf, 1e256, 1e6, 0.0])
@pytest.mark.parametrize("topic", ["/tf", "/odom"])
def test_one_bad_sample_is_skipped(topic, value):
    run = Run(odometry=(topic,), duration=5)
    message = run.on(topic, 4.03)[0].message
    place = (
        message.pose.pose.position
        if topic == "/odom"
        else message.transforms[0].transform.translation
    )
    place.x = place.y = value
    run.play().assert_tracks()
    assert_continuous(run, within=1e-9)
    assert run.pipeline.bad_messages.total() == (value not in (0.0, 1e6))


@pytest.mark.parametrize("rate", [50, 10, 4])
@pytest.mark.parametrize("zeroed", [(0, 0, 0), (0, 0, 1), (1, 1, 0)], ids=["all", "xy", "yaw"])
def test_a_reset_is_absorbed_in_map_to_odom(zeroed, rate):
    run = Run(odometry_rate=rate)
    run.reported = {time: compose((3, 1, 2.0), pose) for time, pose in run.reported.items()}
    run.report(lambda pose: pose)
    to = tuple(np.multiply(run.reported[5.0], zeroed))
    run.reset_odometry(5.0, to)
    run.play().assert_tracks(within=(0.03, 0.01) if rate > 4 else (0.05, 0.03))
    assert run.told() == ["odometry_jump"]
    now = compose(to, between(run.reported[5.0], run.reported[7.0]))
    map_to_odom = run.during(7.0)[0].map_to_odom
    assert between(run.truth(7.0), compose(map_to_odom, now)) == pytest.approx(IDENTITY, abs=0.04)


@pytest.mark.parametrize(
    "before", [(0.3, 0.0, 0.0), (-0.1, 0.2, 0.1), (0.0, 0.0, 0.4), (4, 2, 0.3)]
)
@pytest.mark.parametrize("moved_since", [False, True])
def test_a_small_reset_is_absorbed_too(before, moved_since):
    run = Run()
    run.report(lambda pose: compose(before, between(run.reported[5.0], pose)), end=5.0)
    to = between(run.reported[4.98], run.reported[5.0]) if moved_since else IDENTITY
    run.reset_odometry(5.0, compose((4, 2, 0), to) if before[0] == 4 else to)
    run.play().assert_tracks()
    assert run.told() == ["odometry_jump"]


def test_a_driver_that_restarts_after_a_pause():
    run = Run(parked=True, duration=12)
    run.report(lambda pose: compose((2.0, 1.0, 0.5), pose))
    run.reset_odometry(9.0)
    run.remove("/tf", 2.0, 9.0)
    run.play().assert_tracks(9.0)
    assert run.errors().max() < 0.03
    assert run.told() == ["odometry_jump"]


@pytest.mark.parametrize("rate", [50, 5, 1])
def test_driving_through_the_origin_is_no_reset(rate):
    run = Run(odometry_rate=rate, speed=1.2)
    run.report(lambda pose: between(run.reported[5.0], pose))
    assert run.play().told() == []


def test_scans_minutes_and_metres_apart():
    run = Run(duration=40, odometry_rate=20)
    kept = run.on("/scan")[::25]
    run.remove("/scan /tf")
    elapsed = 0.0
    for event, gap in zip(kept, [120.0, 0.4, 300.0, 60.0] * 4, strict=True):
        elapsed += gap
        event.arrival, pose = elapsed, run.reported[round(event.time * 20) / 20]
        event.restamp(to=1000 + elapsed)
        run.add("/tf", elapsed, messages.tf_message(messages.stamp_of(event.message), pose))
        run.events.append(event)
    run.play().assert_tracks()
    assert run.told() == []


def test_parked_for_30_minutes_with_the_yaw_creeping():
    run = Run(parked=True, duration=1800, odometry_rate=1, lidars=(Lidar(rate=0.5),)).play()
    run.assert_tracks(end=1799)


def test_the_same_scan_1000_times_makes_it_neither_wander_nor_sure():
    run = Run(parked=True, yaw_creep=0.0, duration=100, odometry_rate=10)
    scans = run.on("/scan")
    for event in scans:
        event.message.ranges = scans[0].message.ranges
    run.play(update_min_d=0.0, update_min_a=0.0).assert_tracks()
    early, late = run.results[10].estimate, run.results[-1].estimate
    assert late.pose == pytest.approx(early.pose, abs=0.003)
    assert (late.covariance.diagonal() > 0.8 * early.covariance.diagonal()).all()


def test_ten_turns_on_the_spot():
    """The lidar is at the centre, so a turn by whole beams only rolls the ranges."""
    run = Run(parked=True, duration=30, odometry_rate=20, lidars=(Lidar(mounting=IDENTITY),))
    rate, parked = math.radians(120), run.truth(0)
    run.truth = lambda time: compose(parked, (0, 0, rate * (time - 0.047)))
    for index, event in enumerate(run.on("/scan")):
        event.message.ranges = np.roll(event.message.ranges, -12 * index)
    run.reported = {time: (0.0, 0.0, 1.05 * rate * time) for time in run.reported}
    run.report(lambda pose: pose)
    run.play().assert_tracks(within=(0.02, 0.01))
    assert run.told() == []
