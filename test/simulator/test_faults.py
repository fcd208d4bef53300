import math

import numpy as np
import pytest

from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import between
from pf_localization.simulator.drive import Lidar, Scenario, simulate
from pf_localization.simulator.messages import planar, stamp_of

EXACT = {"odometry_noise": 0, "odometry_scale": 1, "odometry_turn_scale": 1, "yaw_creep": 0}


def drive_with(**lidar):
    return simulate("office", Scenario(duration=4, lidars=(Lidar(noise=0, **lidar),)))


def scans(**lidar):
    return [message for topic, _, message in drive_with(**lidar) if topic == "/scan"]


def ranges(**lidar):
    return np.array([scan.ranges for scan in scans(**lidar)])


def tf_rotation(**lidar):
    rotation = next(iter(drive_with(**lidar)))[2].transforms[0].transform.rotation
    return np.array([rotation.x, rotation.y, rotation.z, rotation.w])


def odometry_step(**faults):
    """What odometry reports from 2 s to 4 s, and the truth."""
    drive = simulate("office", Scenario(duration=4, **EXACT, **faults))
    poses = [planar(message.pose.pose) for topic, _, message in drive if topic == "/odom"]
    return between(poses[100], poses[200]), between(drive.true_pose(2), drive.true_pose(4))


def test_dead_encoders_report_nothing_and_an_imu_only_turns():
    reported, true = odometry_step(dead_encoders=((1, 5),))
    assert math.hypot(*true[:2]) > 0.3
    assert reported == pytest.approx((0, 0, 0))
    assert odometry_step(turns_only=((1, 5),))[0] == pytest.approx((0, 0, true[2]))


def test_spinning_wheels_report_travel_while_parked():
    reported, _ = odometry_step(parked=True, spinning_wheels=((2.5, 3.5),), spin_speed=0.7)
    assert reported == pytest.approx((0.7, 0, 0))


def test_veer_grows_with_the_distance():
    reported, true = odometry_step(odometry_veer=0.05)
    assert reported[2] - true[2] == pytest.approx(0.05 * math.hypot(*true[:2]), rel=0.1)


def test_a_robot_without_odometry_sends_only_scans_and_mountings():
    drive = simulate("office", Scenario(duration=1, odometry_topics=()))
    assert {topic for topic, _, _ in drive} == {"/tf_static", "/scan"}


def test_a_gap_leaves_out_its_scans():
    assert np.array_equal(ranges(gaps=((1, 2),)), np.delete(ranges(), range(10, 20), axis=0))


def test_a_frozen_lidar_repeats_one_scan_under_fresh_stamps():
    expected = ranges()
    expected[10:20] = expected[9]
    assert np.array_equal(ranges(frozen=((1, 2),)), expected)
    assert list(map(stamp_of, scans(frozen=((1, 2),)))) == list(map(stamp_of, scans()))


def test_a_stalled_link_delivers_its_backlog_at_once():
    events = list(drive_with(stalls=((1, 2),)))
    arrivals = [arrival for _, arrival, _ in events]
    assert arrivals == sorted(arrivals)
    held = [stamp_of(scan) for topic, arrival, scan in events if (topic, arrival) == ("/scan", 2)]
    assert held == list(map(stamp_of, scans()[10:20]))


@pytest.mark.parametrize(
    ("fault", "delay"), [({"clock_offset": 0.08}, 0.08), ({"stamped_at_end": True}, 0.1)]
)
def test_timing_faults_move_only_the_stamp(fault, delay):
    good, bad = scans(sweep_time=0.1)[20], scans(sweep_time=0.1, **fault)[20]
    assert (stamp_of(bad) - stamp_of(good)) / 1e9 == pytest.approx(delay)
    assert np.array_equal(bad.ranges, good.ranges)


def test_a_sweep_from_the_middle_measures_that_beam_first():
    swept, instant = ranges(sweep_time=0.1, sweep_start=0.5), ranges()[:-1]
    assert swept[:, 180] == pytest.approx(instant[:, 180])
    assert swept[:, 0] != pytest.approx(instant[:, 0])


def test_mounting_faults_change_tf_and_not_the_ranges():
    backwards = {"mounting_on_tf": (0.15, 0, math.pi)}
    assert np.array_equal(ranges(**backwards), ranges())
    assert tf_rotation(**backwards) == pytest.approx([0, 0, 1, 0])
    assert np.array_equal(ranges(upside_down=True, mirrored=True), ranges(upside_down=True))
    assert tf_rotation(upside_down=True, mirrored=True) == pytest.approx([0, 0, 0, 1])


@pytest.mark.parametrize("upside_down", [False, True])
def test_a_tilted_lidar_sees_the_floor_where_tf_puts_it(upside_down):
    tilted = {"pitch": 0.2, "upside_down": upside_down, "mounting": (0.1, 0, 0.7)}
    assert ranges(**tilted)[:, 180].max() == pytest.approx(0.2 / math.sin(0.2))

    *axis, w = tf_rotation(**tilted, pitch_on_tf=True)
    angles = np.radians(np.arange(-180, 180))
    ends = ranges(**tilted, max_range=50)[20, :, None] * np.column_stack(
        [np.cos(angles), np.sin(angles), 0 * angles]
    )
    heights = 0.2 + (ends + 2 * np.cross(axis, np.cross(axis, ends) + w * ends))[:, 2]
    assert heights.min() == pytest.approx(0, abs=1e-6)
    assert np.sum(heights < 1e-6) > 30


def test_an_attachment_travels_with_the_robot():
    assert ranges(attachments=((0.45, 0, 0.05),))[:, 180] == pytest.approx(0.25)


def test_missing_and_false_returns_come_at_their_rates():
    clean = ranges(max_range=50)
    assert np.isinf(ranges(max_range=50, missing_returns=0.3)).mean() == pytest.approx(
        0.3, abs=0.02
    )
    assert np.mean(ranges(max_range=50, false_returns=0.1) < clean) == pytest.approx(0.1, abs=0.01)


def test_walkers_hide_walls_and_never_touch_the_robot():
    scenario = Scenario(duration=4, walkers=10, lidars=(Lidar(noise=0),))
    busy = np.array([m.ranges for topic, _, m in simulate("office", scenario) if topic == "/scan"])
    clean = ranges()
    assert np.all(busy <= clean)
    assert np.mean(busy < clean) > 0.05
    assert busy[busy < clean].min() > 0.3


@pytest.mark.parametrize(
    ("options", "name", "value"),
    [
        (Lidar, "gaps", (1, 2)),
        (Lidar, "frozen", ((2, 1),)),
        (Lidar, "attachments", (0.3, 0, 0.1)),
        (Lidar, "pitch", math.nan),
        (Scenario, "dead_encoders", ((1, 2, 3),)),
        (Scenario, "odometry_topics", ("/wheels",)),
    ],
)
def test_a_bad_fault_is_refused_by_name(options, name, value):
    with pytest.raises(LocalizationError, match=name):
        options(**{name: value})
