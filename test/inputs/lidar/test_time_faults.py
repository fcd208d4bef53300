"""Clocks that disagree, jump or crawl, and inputs that come late or stop."""

import numpy as np
import pytest
from pipeline_harness import YEAR, Run

from pf_localization.localizer.estimate import State


def assert_on_odometrys_clock(run, start=0.0, shift=0.0, within=0.001):
    for result in run.during(start):
        if not result.dropped:
            expected = run.drive.stamp_ns(run.time_of(result) + shift)
            assert abs(result.tf_stamp_ns - expected) < within * 1e9


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("delay", [0.05, 0.6])
def test_scans_wait_for_their_odometry(delay, live):
    run = Run()
    for event in run.on("/tf"):
        event.arrival += delay
    run.play(live=live).assert_tracks()
    assert delay - 0.05 < min(run.delays) <= max(run.delays) < delay + 0.021
    assert run.told() == []


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("offset", [YEAR, -YEAR, 5.0, -5.0, 2.0, -2.0, 1.3, -1.3])
def test_a_lidar_on_another_clock_is_paired_by_arrival(offset, live):
    run = Run()
    for event in run.on("/scan"):
        event.restamp(offset)
    run.play(live=live).assert_tracks()
    assert run.told() == ["clock_offset"]
    assert f"{offset:+.1f} s" in run.notices[0].text
    assert_on_odometrys_clock(run)
    assert max(run.delays[20:]) < 0.03


def test_a_lidar_ahead_by_more_than_the_tolerance_is_not_dropped_for_ever():
    run = Run()
    for event in run.on("/scan"):
        event.restamp(0.6)
    run.play(transform_tolerance=0.2).assert_tracks()


@pytest.mark.parametrize("offset", [3.0, -3.0, -YEAR])
def test_a_lidars_clock_may_step_away_and_back(offset):
    run = Run()
    for event in run.on("/scan", 3.0, 6.0):
        event.restamp(offset)
    run.play().assert_tracks()
    assert_on_odometrys_clock(run)


def test_late_scans_keep_their_stamps():
    run = Run()
    for event in run.on("/scan", 2.0, 5.0):
        event.arrival = 5.0 + event.time / 1000
    run.play().assert_tracks()
    assert run.told() == []


@pytest.mark.parametrize("topics", ["/scan", "/tf", "/scan /tf"])
@pytest.mark.parametrize("clock_start", [0, 1_700_000_000])
def test_stamps_of_zero(topics, clock_start):
    run = Run(start_stamp_ns=clock_start * 10**9)
    for event in run.on(topics):
        event.restamp(to=0)
    run.play().assert_tracks(0.3)


@pytest.mark.parametrize("topic", ["/scan", "/tf"])
@pytest.mark.parametrize("shift", [-1.7e9, -2.0, 2.0, 4e8])
def test_one_stray_stamp_costs_one_message(topic, shift):
    run = Run(duration=6)
    run.on(topic, 4.0)[0].restamp(shift)
    run.play().assert_tracks(dropped=topic == "/scan")
    assert run.told() == []
    assert max(run.delays) < 0.15


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("start", [False, True])
@pytest.mark.parametrize("late", [None, "/scan", "/tf"])
def test_a_bag_that_loops_is_localized_again(late, start, live):
    run, again = Run(), Run()
    for event in again.events:
        event.arrival += 8.02
        event.time += 100
    run.events += again.events
    for event in run.on(late or ""):
        event.arrival += 0.3
    run.truth = lambda time: run.drive.true_pose(time % 100)
    run.play(start=start, live=live)
    run.assert_tracks(100.1 if start else 103)  # the scan that shows a break has no pose
    assert run.errors().max() < 0.05
    assert run.told() == ["clock_jump"]


@pytest.mark.parametrize("step", [YEAR, 20.0, -0.7, -3.0, -YEAR])
@pytest.mark.parametrize("late", [None, "/scan", "/tf"])
def test_a_clock_that_steps_keeps_the_pose(step, late):
    run = Run()
    for event in run.on("/scan /tf", 4.0):
        event.restamp(step)
    for event in run.on(late or ""):
        event.arrival += 0.15
    run.play()
    run.assert_tracks(dropped=4, within=(0.05, 0.02))
    run.assert_tracks(4.5)
    assert_on_odometrys_clock(run, 4.5, step)
    assert "clock_offset" not in run.told()


def test_a_clock_that_steps_back_a_little_costs_only_the_overlap():
    run = Run()
    for event in run.on("/scan /tf", 4.0):
        event.restamp(-0.3)
    run.play().assert_tracks(4.4)
    assert run.errors().max() < 0.3 * 0.7  # the way driven meanwhile


def test_a_base_that_reboots_its_clock_and_its_odometry_keeps_the_pose():
    run = Run("twin_rooms", parked=True, yaw_creep=0.0)
    run.give_pose(0.5)
    run.report(lambda pose: (7.0, 2.0, 1.0), end=3.0)
    run.remove("/tf", 3.0, 4.0)
    for event in run.on("/tf", 4.0):
        event.restamp(-1.7e9)
    run.play(start=False).assert_tracks(4.1)


@pytest.mark.parametrize("offset", [0.0, YEAR])
@pytest.mark.parametrize("pace", [0.03, 0.2, 5.0])
def test_a_simulator_at_any_pace(pace, offset):
    run = Run()
    for event in run.on("/scan"):
        event.restamp(offset)
    for event in run.events:
        event.arrival /= pace
    run.play(live=True).assert_tracks(0.2)
    assert run.told() == (["clock_offset"] if offset else [])
    assert_on_odometrys_clock(run, 0.2, within=0.03)
    if pace > 0.1:
        assert {status.state for time, status in run.statuses if time * pace > 1 + pace} <= {
            State.TRACKING
        }


def test_a_paused_simulator_resumes():
    run = Run()
    for event in run.events:
        event.arrival += 600 * (event.time > 4.045)
    run.play(live=True).assert_tracks()
    assert run.told() == []


def test_a_parked_robot_gets_a_transform_for_every_scan():
    run = Run(parked=True).play(live=True)
    run.assert_tracks()
    assert all(r.map_to_odom and r.tf_stamp_ns == r.stamp_ns for r in run.results)


@pytest.mark.parametrize("live", [False, True])
def test_only_the_live_node_skips_to_the_newest_scan(live):
    run = Run().play(live=live, batch=24, update_time=0.3)  # a batch is 0.4 s of messages
    assert set(run.pipeline.dropped) == ({"overload"} if live else set())
    used = [run.time_of(result) for result in run.results if not result.dropped]
    assert len(used) <= 25 if live else len(used) == 80
    assert max(np.diff(used)) < 0.51
    assert used[-1] == run.on("/scan")[-1].time
    run.assert_tracks(dropped=60)


@pytest.mark.parametrize(("topic", "cause"), [("/scan", "scans"), ("/tf", "odometry")])
def test_an_input_that_stops_is_named_and_resumes(topic, cause):
    run = Run(duration=10)
    run.remove(topic, 3.0, 7.0)
    run.play(live=True)
    for time, (state, reason) in run.statuses:
        if 4.0 < time < 7.0:
            assert state is State.WAITING
            assert f"the {cause} ha" in reason
        elif 0.2 < time < 3.0 or time > 7.2:
            assert state is State.TRACKING
    published = [
        r.arrival + d for r, d in zip(run.results, run.delays, strict=False) if r.map_to_odom
    ]
    assert not [time for time in published if 3.8 < time < 7.0]
    run.assert_tracks(7.0)
    assert run.errors().max() < 0.05


def test_the_status_names_everything_that_is_missing():
    run = Run(duration=1)
    run.map = None
    run.remove("/tf /scan")
    state, reason = run.play().statuses[-1][1]
    assert state is State.WAITING
    assert all(part in reason for part in ("no map", "no scans", "no odometry"))
