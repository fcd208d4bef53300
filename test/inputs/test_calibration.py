"""Sensor faults that no message tells of: each is found, corrected or refused, and named once."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from pipeline_harness import Run, cloud_message

from benchmarks.integrity import grade, run_episode
from pf_localization.inputs import sensor_faults
from pf_localization.localizer.estimate import State
from pf_localization.simulator import messages
from pf_localization.simulator.drive import Lidar
from pf_localization.simulator.episodes.draw import draw_episode

BRISK = {"speed": 1.0, "turn_rate": 1.3, "odometry_rate": 25}


def drive(duration=30, scenario=None, **lidar):
    return Run(duration=duration, lidars=(Lidar(**lidar),), **BRISK, **(scenario or {}))


def rmse(run, start):
    return math.sqrt(np.mean(run.errors(start)[:, 0] ** 2))


@cache
def healthy():
    return drive(sweep_time=0.1).play()


def test_a_healthy_robot_raises_no_alarm():
    assert healthy().told() == []
    lidar = healthy().pipeline.calibration()["lidars"]["laser"]
    assert lidar["clock_offset_s"] == pytest.approx(0.0, abs=0.01)


def test_a_parked_robot_shows_nothing_even_in_a_noiseless_simulator():
    run = drive(10, {"parked": True}, noise=0.0).play()
    run.assert_tracks()
    assert run.told() == []
    assert run.pipeline.calibration() == {
        "lidars": {"laser": {"clock_offset_s": None, "mounting": None}},
        "odometry": {"scale": None, "turn_scale": None, "veer_rad_per_m": None},
    }


@pytest.mark.parametrize(
    ("fault", "late", "kind"),
    [
        ({"clock_offset": 0.08}, 0.08, "clock_offset"),
        ({"clock_offset": -0.15}, -0.15, "clock_offset"),
        ({"stamped_at_end": True}, 0.1, "clock_offset"),
        ({"sweep_start": 0.5}, 0.0, "sweep_timing"),
    ],
)
def test_timing_is_learned_and_corrected(fault, late, kind):
    run = drive(sweep_time=0.1, **fault).play()
    assert run.told() == [kind]
    found = run.pipeline.calibration()["lidars"]["laser"]["clock_offset_s"]
    assert found == pytest.approx(late, abs=0.01)
    assert rmse(run, 20) < 0.012


@pytest.mark.parametrize("seed", [2, 10, 207])
def test_the_correction_of_a_clock_in_a_turn_is_not_taken_for_slip(seed):
    episode = draw_episode(seed, sensor_faults=True)
    assert {"late_clock", "stamped_at_end"} & set(episode.troubles)
    episode.scenario = replace(episode.scenario, duration=16.0)
    assert run_episode(episode).misleading == 0


def test_the_covariance_allows_that_the_wrong_clock_is_the_odometrys():
    run = drive()
    for event in run.on("/tf"):
        event.restamp(-0.4)
    late = run.play().during(20, 29)
    grades = [grade(result.estimate, run.truth(run.time_of(result))) for result in late]
    assert max(each.error for each in grades) > 0.3
    assert not any(each.misleading for each in grades)


def test_calibrate_false_believes_the_stamps():
    run = drive(clock_offset=0.08).play(calibrate=False)
    assert run.told() == []
    assert rmse(run, 20) > 0.05


def test_a_stalled_link_is_no_clock_offset():
    run = drive(16, stalls=((3.0, 6.0), (9.0, 10.5))).play()
    run.assert_tracks()
    assert run.told() == []


def test_a_crooked_mounting_is_reported_and_widens_the_covariance():
    run = drive(45, mounting=(0.3, 0.0, 0.0), mounting_on_tf=(0.26, 0.03, -0.052)).play()
    assert run.told() == ["mounting"]
    x, y, yaw = run.pipeline.calibration()["lidars"]["laser"]["mounting"]
    assert math.hypot(x - 0.3, y) < 0.012
    assert abs(yaw) < math.radians(0.3)
    last = run.results[-1].estimate
    assert (run.errors()[-1] < 2 * np.sqrt(last.covariance.diagonal()[1:] * (2, 1))).all()


@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        ({"mounting": (0.15, 0, math.pi), "mounting_on_tf": (0.15, 0, 0)}, "set yaw to 3.14"),
        ({"mounting": (0.15, 0, math.pi / 2), "mounting_on_tf": (0.15, 0, 0)}, "set yaw to 1.57"),
        ({"upside_down": True, "mirrored": True}, "add 3.14 to its roll"),
    ],
)
def test_a_gross_mounting_stops_the_pose_within_2_m(fault, advice):
    run = drive(8, **fault).play()
    state, reason = run.statuses[-1][1]
    assert state is State.WAITING
    assert advice in reason
    assert not any(result.estimate.pose for result in run.during(2.5))


def test_bad_matches_among_walkers_are_no_gross_mounting():
    episode = draw_episode(216)
    assert "walkers" in episode.troubles
    episode.scenario = replace(episode.scenario, duration=6.0)
    assert run_episode(episode).availability == 1


@pytest.mark.parametrize("meanwhile", ["nothing", "search", "new mounting"])
def test_a_withdrawn_mounting_fault_gives_the_track_back_among_equal_rooms(meanwhile, monkeypatch):
    run, alarm = Run("twin_rooms", duration=10), []
    monkeypatch.setattr(sensor_faults, "is_grossly_mounted", lambda _: bool(alarm))
    run.add("call", 2.0, lambda _: alarm.append(True))
    run.add("call", 8.0, lambda _: alarm.clear())
    if meanwhile == "search":
        run.add("call", 5.0, lambda pipeline: pipeline.search_globally())
    elif meanwhile == "new mounting":
        run.add("/tf_static", 5.0, messages.mountings_message(0, [Lidar(mounting=(0.2, 0, 0))]))
    assert run.play().states(2.1, 7.9) == {State.WAITING}
    if meanwhile == "nothing":
        run.assert_tracks(8.0)
    else:
        assert run.states(8.0) == {State.SEARCHING}


def test_a_mounting_that_is_put_right_on_tf_brings_the_pose_back():
    run = drive(9, mounting=(0.15, 0, math.pi), mounting_on_tf=(0.15, 0, 0))
    run.add("/tf_static", 5.0, messages.mountings_message(0, [Lidar(mounting=(0.15, 0, math.pi))]))
    run.give_pose(5.0)
    run.play().assert_tracks(5.2)
    assert run.statuses[-1][1].state is State.TRACKING


def test_with_no_mounting_on_tf_the_estimate_is_used():
    run = drive(45, mounting=(0.3, -0.1, 0.2))
    run.remove("/tf_static")
    run.play().assert_tracks(35, 43, within=(0.04, 0.015))


@pytest.mark.parametrize("calibrate", [True, False])
def test_the_wheels_errors_are_learned_whether_or_not_the_lidar_is_calibrated(calibrate):
    errors = {"odometry_scale": 1.08, "odometry_turn_scale": 1.2, "odometry_veer": 0.04}
    run = drive(34, errors, gaps=((30.0, 33.0),)).play(calibrate=calibrate)
    assert run.told() == ["odometry"]
    found = run.pipeline.calibration()["odometry"]
    assert list(found.values()) == pytest.approx(list(errors.values()), abs=0.025)
    # Over the gap, only the wheels say how far the robot has gone.
    run.assert_tracks(within=(0.1, 0.03))


def test_a_frozen_lidar_is_a_stopped_one():
    run = drive(12, frozen=((4.0, 8.0),)).play()
    assert run.told() == ["frozen_lidar"]
    assert run.notices[0].time < 5.0
    assert run.states(4.2, 8.0) == {State.WAITING}
    assert run.errors().max() < 0.1
    run.assert_tracks(9.0)
    assert run.pipeline.faults() == []


def test_a_tilt_on_tf_drops_the_floor_even_when_parked():
    run = drive(3, {"parked": True}, pitch=0.1, pitch_on_tf=True).play()
    run.assert_tracks()
    assert run.results[-1].estimate.fit > 0.95


def test_a_tilt_that_tf_does_not_show_is_found():
    run = drive(15, pitch=0.1).play()
    run.assert_tracks(within=(0.1, 0.03))
    assert run.told() == ["floor_in_view"]
    assert "0.10" in run.pipeline.faults()[0].text
    assert run.results[-1].estimate.fit > 0.95


def test_a_trolley_in_view_is_dropped():
    run = drive(12, attachments=tuple((-0.8, 0.04 * k, 0.03) for k in range(-8, 9))).play()
    run.assert_tracks()
    assert run.told() == ["floor_in_view"]
    assert run.results[0].estimate.fit < 0.97 < run.results[-1].estimate.fit


def test_a_clock_that_steps_after_all_is_known_is_followed():
    run = drive(105)
    for event in run.on("/scan", 80.0):
        event.restamp(0.1)
    assert run.play().told() == ["clock_offset"]


@pytest.mark.parametrize(
    ("name", "kind", "unit", "zero"),
    [("t", "<u4", 1e-9, "start"), ("time", "<f4", 1.0, "end"), ("timestamp", "<f8", 1.0, "epoch")],
)
def test_a_cloud_is_deskewed_by_its_points_times(name, kind, unit, zero):
    run, seconds = drive(8, sweep_time=0.1), np.arange(360) * 0.1 / 360
    for event in run.on("/scan"):
        ranges = np.nan_to_num(event.message.ranges, posinf=math.nan)
        ends = ranges * np.exp(1j * np.linspace(-math.pi, math.pi, 360, endpoint=False))
        origin = {"start": 0.0, "end": -0.1, "epoch": messages.stamp_of(event.message) / 1e9}[zero]
        points = np.column_stack([ends.real, ends.imag, np.full(360, 0.3)])
        times = (name, ((seconds + origin) / unit).astype(kind))
        event.topic = "/cloud"
        event.message = cloud_message(points, event.message.header, times=times)
        if zero == "end":
            event.restamp(0.1)
            event.time += 0.1
    run.play(cloud_topic="cloud", calibrate=False)
    assert rmse(run, 0) < 0.01
