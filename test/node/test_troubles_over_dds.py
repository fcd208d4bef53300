"""What the node publishes and says when the robot or its sensors are in trouble."""

import numpy as np
import pytest

pytest.importorskip("rclpy")

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from observing import NODE, corrections, planar, set_parameter, start_of
from tf2_msgs.msg import TFMessage

from pf_localization.geometry.se2 import between, compose, is_near
from pf_localization.maps.grid import UNKNOWN, OccupancyGrid
from pf_localization.maps.map_file import save_map
from pf_localization.node.ros.conversions import to_header, to_pose
from pf_localization.node.ros.endpoints import best_effort
from pf_localization.simulator.drive import Lidar, Scenario, simulate
from pf_localization.simulator.messages import stamp_of


def play_to_a_ready_node(rig, drive, rate=1.0, **parameters):
    """So that the node misses no part of the drive."""
    parameters.setdefault("map_file", rig.map_file(drive))
    node = rig.start(NODE, **parameters)
    rig.until(lambda: "active" in node.log and rig.publishers["/scan"].get_subscription_count())
    rig.rate = rate
    rig.play(drive)
    return node


def test_a_kidnap_stops_tf_at_once(rig):
    # Nav2's controller drives for as long as map→odom comes.
    drive = simulate("office", Scenario(seed=3, duration=600, kidnap_at=1.55))
    tf = rig.listen(TFMessage, "tf")
    play_to_a_ready_node(rig, drive, transform_tolerance=0.5, **start_of(drive))
    rig.until(lambda: rig.state == "lost")
    rig.until(lambda: rig.state == "tracking" and stamp_of(rig.poses[-1]) > drive.stamp_ns(1.55))
    assert stamp_of(rig.poses[0]) < drive.stamp_ns(1.55)
    assert max(rig.rmse([pose]) for pose in rig.poses) < 0.3
    with_tf = {stamp_of(each) - 500_000_000 for each in corrections(tf)}
    rig.more_poses(2)
    assert with_tf <= set(map(stamp_of, rig.poses))


def test_rough_fixes_without_a_heading_settle_two_identical_rooms(rig):
    drive = simulate("twin_rooms", Scenario(seed=2, duration=600, speed=0.2))
    tags = rig.endpoints.publisher(PoseWithCovarianceStamped, "uwb", best_effort(1))
    play_to_a_ready_node(rig, drive, rate=2.0, fix_topic="uwb")
    rig.until(lambda: rig.state == "searching")

    def with_fixes(topic, message):
        if topic == "/scan" and len(rig.scans_sent) % 10 == 9:
            x, y, _ = drive.true_pose_at_stamp(stamp_of(message))
            fix = PoseWithCovarianceStamped(header=to_header("map", stamp_of(message)))
            fix.pose.pose = to_pose((x + 0.6, y - 0.4, 0.0))
            fix.pose.covariance[[0, 7, 35]] = 1.0, 1.0, 1e6
            tags.publish(fix)
        return message

    rig.alter = with_fixes
    assert rig.rmse(rig.more_poses(3)) < 0.05
    assert drive.stamp_ns(1) < stamp_of(rig.poses[0]) < drive.stamp_ns(10)


def test_a_slip_is_logged_once_and_shows_in_the_diagnostics(rig):
    drive = simulate("office", Scenario(seed=1, duration=600, spinning_wheels=((2.0, 4.0),)))
    diagnostics = rig.listen(DiagnosticArray, "/diagnostics")
    node = play_to_a_ready_node(rig, drive, rate=2.0, **start_of(drive))
    rig.until(lambda: rig.poses and stamp_of(rig.poses[-1]) > drive.stamp_ns(6))
    assert diagnostics[0].status[1].level == DiagnosticStatus.OK
    localization, sensors = diagnostics[-1].status
    assert (localization.level, sensors.level) == (DiagnosticStatus.OK, DiagnosticStatus.WARN)
    assert "fault: slip" in [entry.key for entry in sensors.values]
    assert node.log.count("the wheels disagree") == 1
    assert rig.rmse(rig.poses) < 0.05


def test_a_late_clock_is_logged_once_and_its_value_shows_in_the_diagnostics(rig):
    late = Lidar(clock_offset=0.08)
    drive = simulate("office", Scenario(seed=1, duration=600, speed=1.0, lidars=(late,)))
    diagnostics = rig.listen(DiagnosticArray, "/diagnostics")
    node = play_to_a_ready_node(rig, drive, rate=4.0, **start_of(drive))
    rig.until(lambda: "stamps its scans" in node.log)
    rig.run(1.5)
    sensors = {entry.key: entry.value for entry in diagnostics[-1].status[1].values}
    assert "ms late" in sensors["fault: clock_offset:laser"]
    assert float(sensors["laser: clock_offset_s"]) == pytest.approx(0.08, abs=0.015)
    assert node.log.count("stamps its scans") == 1


def test_without_odometry_it_sends_the_lidars_own_only_when_asked(rig):
    drive = simulate("office", Scenario(seed=1, duration=600))
    rig.alter = lambda topic, message: None if topic in ("/tf", "/odom") else message
    tf, odometry = rig.listen(TFMessage, "tf"), rig.listen(Odometry, "odom")
    diagnostics = rig.listen(DiagnosticArray, "/diagnostics")
    node = play_to_a_ready_node(rig, drive, rate=2.0, transform_tolerance=0.5)
    assert rig.rmse(rig.more_poses(10)) < 0.05
    assert "publish_odometry" in diagnostics[-1].status[1].message
    assert (tf, odometry, node.log.count("publish_odometry")) == ([], [], 1)

    assert set_parameter(rig, "publish_odometry", True).successful
    rig.until(lambda: len(odometry) >= 40)
    first, last = odometry[0], odometry[-1]
    rig.more_poses(3)
    sent = {(t.child_frame_id, stamp_of(t)): t.transform for each in tf for t in each.transforms}
    links = (sent["odom", stamp_of(last) + 500_000_000], sent["base_link", stamp_of(last)])
    chained = compose(*(planar(link.translation, link.rotation) for link in links))
    truth = [drive.true_pose_at_stamp(stamp_of(each)) for each in (first, last)]
    assert is_near(chained, truth[1], 0.05, 0.02)
    ends = [planar(each.pose.pose.position, each.pose.pose.orientation) for each in (first, last)]
    assert is_near(between(*ends), between(*truth), 0.05, 0.02)
    step = between(drive.true_pose_at_stamp(stamp_of(last) - 100_000_000), truth[1])
    assert last.twist.twist.linear.x == pytest.approx(step[0] / 0.1, abs=0.1)
    # Its own odometry comes back to it, and must not pass for a driver's.
    assert "going by the scans alone" in diagnostics[-1].status[1].message


def test_off_the_map_it_warns_once_and_goes_on(rig, tmp_path):
    drive = simulate("corridor", Scenario(seed=1, duration=600, speed=1.5))
    rows, columns = np.indices(drive.map.cells.shape)
    places = drive.map.to_map(np.column_stack([columns.ravel(), rows.ravel()]) + 0.5)
    far = np.hypot(*(places - drive.true_pose(0)[:2]).T).reshape(rows.shape) > 6.0
    cells = np.where(far, UNKNOWN, drive.map.cells).astype(np.int8)
    save_map(OccupancyGrid(cells, drive.map.resolution, drive.map.origin), tmp_path / "part.yaml")
    diagnostics = rig.listen(DiagnosticArray, "/diagnostics")
    node = play_to_a_ready_node(rig, drive, 4.0, map_file=tmp_path / "part.yaml", **start_of(drive))
    rig.until(lambda: "off the map" in node.log)
    rig.until(lambda: "off the map" in diagnostics[-1].status[0].message)
    assert (rig.state, diagnostics[-1].status[0].level) == ("tracking", DiagnosticStatus.WARN)
    assert rig.rmse(rig.more_poses(5)) < 0.3
    (line,) = [line for line in node.log.splitlines() if "off the map" in line]
    assert line.startswith("[WARN]")
