"""pf_localization_node in its own process, over real DDS."""

import json
import math
import signal

import numpy as np
import pytest

pytest.importorskip("rclpy")

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PoseArray, PoseWithCovarianceStamped
from nav_msgs.msg import OccupancyGrid, Path
from observing import NODE, corrections, planar, set_parameter, values
from rcl_interfaces.srv import GetParameters
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import PointCloud2, PointField
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import Marker, MarkerArray

from pf_localization.geometry.se2 import compose, is_near
from pf_localization.node.ros.conversions import to_header, to_map, to_pose, to_time, to_transform
from pf_localization.node.ros.endpoints import best_effort, latched, reliable
from pf_localization.simulator.drive import Scenario, simulate
from pf_localization.simulator.messages import stamp_of


def test_it_finds_itself_and_publishes_all_that_a_robot_and_rviz_need(rig, drive):
    tf = rig.listen(TFMessage, "tf")
    diagnostics = rig.listen(DiagnosticArray, "/diagnostics")
    particles = rig.listen(PoseArray, "particle_poses")
    paths = rig.listen(Path, "localization_path")
    markers = rig.listen(MarkerArray, "localization_markers")
    node = rig.start(NODE, map_file=rig.map_file(drive), transform_tolerance=0.5)
    rig.play(drive)
    rig.more_poses(1)
    poses = rig.more_poses(20)
    assert rig.rmse(poses) < 0.03
    assert rig.state == "tracking"

    # A planner's view: map→odom, post-dated, times odometry at the scan's time is the pose.
    pose = poses[-3]
    (correction,) = [t for t in corrections(tf) if stamp_of(t) == stamp_of(pose) + 500_000_000]
    assert correction.child_frame_id == "odom"
    wheels = [t for message in tf for t in message.transforms if t.header.frame_id == "odom"]
    wheel = min(wheels, key=lambda t: abs(stamp_of(t) - stamp_of(pose))).transform
    chained = compose(
        planar(correction.transform.translation, correction.transform.rotation),
        planar(wheel.translation, wheel.rotation),
    )
    assert is_near(chained, planar(pose.pose.pose.position, pose.pose.pose.orientation), 0.01, 0.02)

    covariance = np.reshape(pose.pose.covariance, (6, 6))
    assert np.allclose(covariance, covariance.T)
    assert list(np.diag(covariance) > 0) == [True, True, False, False, False, True]

    assert diagnostics[-1].status[0].level == DiagnosticStatus.OK
    health = values(diagnostics)
    assert float(health["fit"]) > 0.5
    assert 1 <= float(health["ess"]) <= int(health["particles"])
    assert float(health["latency_ms"]) > 0

    truth = drive.true_pose_at_stamp(stamp_of(particles[-1]))
    cloud = np.array([(p.position.x, p.position.y) for p in particles[-1].poses])
    assert math.dist(np.median(cloud, axis=0), truth[:2]) < 0.2
    assert len(paths[-1].poses) > 2
    assert [marker.text for marker in markers[-1].markers if marker.text] == ["tracking"]

    # Late joiners, with the robot silent.
    rig.alter = lambda topic, message: None
    last_pose = rig.listen(PoseWithCovarianceStamped, "amcl_pose", latched())
    served = rig.listen(OccupancyGrid, "map", latched())
    rig.until(lambda: last_pose and served)
    assert stamp_of(last_pose[-1]) >= stamp_of(poses[-1])
    assert np.array_equal(served[0].data, drive.map.cells.ravel())

    assert node.stop(signal.SIGINT) == 0
    assert "Traceback" not in node.log


def test_stopped_inputs_and_bad_messages_are_reported_and_ridden_out(rig, drive):
    tf = rig.listen(TFMessage, "tf")
    diagnostics = rig.listen(DiagnosticArray, "/diagnostics")
    node = rig.start(NODE, map_file=rig.map_file(drive))
    rig.play(drive)
    rig.more_poses(3)

    for silent, word in ((["/scan"], "scan"), (["/tf", "/odom"], "odom")):
        rig.alter = lambda topic, message, silent=silent: None if topic in silent else message
        rig.until(lambda: rig.state == "waiting" and values(diagnostics)["state"] == "waiting")
        status = diagnostics[-1].status[0]
        assert status.level == DiagnosticStatus.ERROR
        assert word in status.message
        sent = len(corrections(tf))
        rig.run(0.3)
        assert len(corrections(tf)) == sent
        rig.alter = lambda topic, message: message
        assert rig.rmse(rig.more_poses(3)) < 0.1
        rig.until(lambda: rig.state == "tracking")
    assert "[ERROR]" in node.log

    def spoil(topic, message):
        if topic == "/scan":
            message.angle_increment = math.nan
        return message

    rig.alter = spoil
    rig.until(lambda: any(key.startswith("bad_messages") for key in values(diagnostics)))
    rig.alter = lambda topic, message: message
    assert rig.rmse(rig.more_poses(3)) < 0.1

    assert node.stop(signal.SIGTERM) == 0
    assert "Traceback" not in node.log


def test_parameters_change_live_and_keep_the_pose(rig, drive, tmp_path):
    tf = rig.listen(TFMessage, "tf")
    node = rig.start(NODE, map_file=rig.map_file(drive), max_particels=10, alpha1=1)
    rig.play(drive)
    rig.more_poses(3)
    assert "did you mean 'max_particles'" in node.log
    changes = len(rig.states)

    for name, value in (("max_particles", -5), ("alpha1", "high"), ("resampler", "best")):
        refusal = set_parameter(rig, name, value)
        assert not refusal.successful
        assert name in refusal.reason
    for topic in ("no such", "no//such", "{such}"):
        assert topic in set_parameter(rig, "scan_topic", topic).reason
    assert "gone.yaml" in set_parameter(rig, "map_file", str(tmp_path / "gone.yaml")).reason
    request = GetParameters.Request(names=["max_particles", "alpha1"])
    kept = rig.call(GetParameters, "pf_localization/get_parameters", request).values
    assert (kept[0].integer_value, kept[1].double_value) == (2000, 1.0)

    diagnostics = rig.listen(DiagnosticArray, "/diagnostics")
    for name, value in (("max_particles", 120), ("sigma_hit", 0.15), ("tf_broadcast", False)):
        assert set_parameter(rig, name, value).successful
    rig.until(lambda: diagnostics and int(values(diagnostics)["particles"] or 999) <= 120)
    sent = len(corrections(tf))
    assert rig.rmse(rig.more_poses(3)) < 0.03
    assert len(corrections(tf)) == sent
    assert {state.data for state in rig.states[changes:]} <= {"tracking", "waiting"}

    kind = rig.publishers["/scan"].msg_type
    rig.publishers["/scan"] = rig.endpoints.publisher(kind, "front_scan", reliable(10))
    assert set_parameter(rig, "scan_topic", "front_scan").successful
    assert rig.rmse(rig.more_poses(3)) < 0.03


@pytest.mark.parametrize("rig", ["/robot1"], indirect=True)
def test_a_restart_recalls_the_pose_where_a_search_cannot_decide(rig, tmp_path):
    drive = simulate("twin_rooms", Scenario(seed=2, duration=600, parked=True))
    saved = tmp_path / "ros_home/pf_localization/robot1/saved_pose.json"
    saved.parent.mkdir(parents=True)
    saved.write_text('{"format_version": 1, "po')
    markers = rig.listen(MarkerArray, "localization_markers")
    clicks = rig.endpoints.publisher(PoseWithCovarianceStamped, "initialpose", reliable(1))
    node = rig.start(NODE, map_file=rig.map_file(drive))
    rig.play(drive)

    def candidates():
        return [marker for marker in markers[-1].markers if marker.ns == "candidates"]

    rig.until(lambda: markers and len(candidates()) >= 2)
    assert all(marker.type == Marker.ARROW for marker in candidates())
    assert (rig.state, rig.poses) == ("searching", [])
    assert "cannot use the saved pose" in node.log

    click = PoseWithCovarianceStamped(header=to_header("map", 0))
    click.pose.pose = to_pose(compose(drive.true_pose(0), (0.2, -0.1, 0.05)))
    clicks.publish(click)
    assert rig.rmse(rig.more_poses(10)[-2:]) < 0.03
    assert node.stop() == 0
    assert is_near(json.loads(saved.read_text())["pose"], drive.true_pose(0), 0.03, 0.02)

    rig.run(0.1)
    rig.start(NODE, map_file=rig.map_file(drive))
    assert rig.rmse(rig.more_poses(3)) < 0.03
    assert rig.node.count_publishers("/amcl_pose") == 0


def test_a_bare_ros_on_simulated_time_with_a_point_cloud_and_odometry_as_a_topic(rig, drive):
    rig.publishers["/scan"] = rig.endpoints.publisher(PointCloud2, "points", best_effort(5))
    clock = rig.endpoints.publisher(Clock, "/clock", best_effort(1))
    diagnostics = rig.listen(DiagnosticArray, "/diagnostics")
    tf = rig.listen(TFMessage, "tf")
    served = rig.endpoints.publisher(OccupancyGrid, "map", latched())
    served.publish(to_map(to_header("map", 0), drive.map))

    def as_3d_lidar(topic, message):
        if topic == "/odom":
            clock.publish(Clock(clock=to_time(stamp_of(message))))
        if topic != "/scan":
            return None if topic == "/tf" else message
        angles = message.angle_min + message.angle_increment * np.arange(len(message.ranges))
        walls = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
        floor = walls - np.array([0, 0, 0.2])
        walls[:, :2] *= message.ranges[:, None]
        points = np.vstack([walls, floor]).astype("<f4")
        fields = [
            PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1)
            for index, name in enumerate("xyz")
        ]
        return PointCloud2(
            header=to_header("laser", stamp_of(message)),
            height=1,
            width=len(points),
            fields=fields,
            point_step=12,
            row_step=points.nbytes,
            data=points.tobytes(),
        )

    rig.alter = as_3d_lidar
    absent = "import sys; sys.modules.update(nav2_msgs=None, bond=None, sensor_msgs_py=None)"
    node = rig.start(NODE, prelude=absent, cloud_topic="points", use_sim_time=True)
    rig.play(drive)
    rig.more_poses(1)
    assert rig.rmse(rig.more_poses(10)) < 0.03
    assert corrections(tf)
    assert drive.stamp_ns(0) < stamp_of(diagnostics[-1]) < drive.stamp_ns(600)
    rig.until(lambda: "nothing publishes odom" in node.log)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-p", "max_beams:=0"], "max_beams"),
        (["-p", "use_sim_time:=1"], "use_sim_time"),
        (["-p", "odom_topic:=scan"], "odom_topic cannot be 'scan'"),
        (["map_file:=office.yaml"], "cannot start ROS with these arguments"),
        (["-p", "map_file:=/nowhere/office.yaml"], "/nowhere/office.yaml"),
        (["--params-file", "/nowhere/robot.yaml"], "/nowhere/robot.yaml"),
    ],
)
def test_a_bad_start_names_its_cause(rig, arguments, cause):
    node = rig.start(NODE, *arguments)
    assert node.popen.wait(60) == 1
    assert cause in node.log
    assert "Traceback" not in node.log


def test_a_signal_while_compiling_ends_it_cleanly(rig, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "empty_cache"))
    node = rig.start(NODE)
    rig.until(lambda: "loading the kernels" in node.log)
    assert node.stop(signal.SIGTERM) == 0
    assert "Traceback" not in node.log


def test_the_bag_filter_keeps_only_the_recorded_localizer_out(rig):
    links = [("map", "odom"), ("/map", "odom"), ("odom", "base_link")]
    recorded = TFMessage(
        transforms=[to_transform(to_header("", 1), child, (1, 2, 0)) for _, child in links]
    )
    for transform, (parent, _) in zip(recorded.transforms, links, strict=True):
        transform.header.frame_id = parent
    rig.endpoints.publisher(TFMessage, "/recorded/tf_static", latched()).publish(recorded)
    player = rig.endpoints.publisher(TFMessage, "/recorded/tf", reliable(10))
    heard = [rig.listen(TFMessage, "/tf"), rig.listen(TFMessage, "/tf_static", latched())]
    rig.start("pf_bag_tf_filter")
    rig.until(lambda: player.publish(recorded) or all(heard))
    for recording in heard:
        assert recording[0].transforms == recorded.transforms[2:]
