"""What the node publishes and says when the robot or its sensors are in trouble."""

import numpy as np
import pytest

pytest.importorskip("rclpy")

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PoseWithCovarianceStamped
from observing import NODE, corrections, start_of
from tf2_msgs.msg import TFMessage

from pf_localization.maps.grid import UNKNOWN, OccupancyGrid
from pf_localization.maps.map_file import save_map
from pf_localization.node.ros.conversions import to_header, to_pose
from pf_localization.node.ros.endpoints import best_effort
from pf_localization.simulator.drive import Scenario, simulate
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
