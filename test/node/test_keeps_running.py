"""Wrong parameters, slow disks, internal errors and any QoS: the node goes on, and says why."""

import os
import resource
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("rclpy")

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PoseWithCovarianceStamped
from observing import NODE, set_parameter, values
from PIL import Image
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.parameter import Parameter
from sensor_msgs.msg import PointCloud2, PointField
from std_srvs.srv import Empty

from pf_localization.node.ros.conversions import to_header, to_pose
from pf_localization.node.ros.endpoints import best_effort, reliable
from pf_localization.simulator.drive import Scenario, simulate
from pf_localization.simulator.messages import stamp_of

# Run before the node. Each fault lasts while the file of its name is in the test's folder.
FAULTS = """
import os, time
from pathlib import Path
from pf_localization.localizer.localizer import Localizer
from pf_localization.models.sensor.likelihood_field import LikelihoodField

def with_fault(name, function):
    def faulty(*args, **kwargs):
        switch = Path(os.environ["ROS_HOME"]).with_name(name)
        if switch.exists():
            switch.write_text("reached")
        if name == "bug" and switch.exists():
            raise ZeroDivisionError("a bug")
        while switch.exists():
            time.sleep(0.01)
        return function(*args, **kwargs)
    return faulty

os.fsync = with_fault("slow_disk", os.fsync)
Localizer.update = with_fault("bug", Localizer.update)
LikelihoodField.__init__ = with_fault("slow_table", LikelihoodField.__init__)
"""


def test_a_change_that_cannot_work_is_refused_whole(rig, drive, tmp_path):
    map_file = rig.map_file(drive)
    node = rig.start(NODE, map_file=map_file, resample_interval=0)
    rig.play(drive)
    rig.more_poses(3)

    for name in ("cloud_topic", "odom_topic", "map_topic"):
        assert "used by scan_topic" in set_parameter(rig, name, "/scan").reason
    assert "the node itself" in set_parameter(rig, "scan_topic", "amcl_pose").reason
    assert "~/maps/x.yaml" in set_parameter(rig, "map_file", "~maps/x.yaml").reason
    assert "~/pose.json" in set_parameter(rig, "saved_pose_filepath", "~pose.json").reason

    both = [Parameter("scan_topic", value="silent"), Parameter("map_file", value="gone.yaml")]
    request = SetParametersAtomically.Request(parameters=[p.to_parameter_msg() for p in both])
    service = "pf_localization/set_parameters_atomically"
    assert "gone.yaml" in rig.call(SetParametersAtomically, service, request).result.reason

    Image.new("1", (20_000, 20_000)).save(tmp_path / "huge.png")
    huge = tmp_path / "huge.yaml"
    huge.write_text(
        "{image: huge.png, resolution: 0.05, origin: [0, 0, 0], negate: 0,"
        " occupied_thresh: 0.65, free_thresh: 0.196}"
    )
    pages = int(Path(f"/proc/{node.popen.pid}/statm").read_text().split()[0])
    room = pages * os.sysconf("SC_PAGE_SIZE") + 300_000_000
    resource.prlimit(node.popen.pid, resource.RLIMIT_AS, (room, room))
    assert "too large for the memory" in set_parameter(rig, "map_file", str(huge)).reason

    assert rig.rmse(rig.more_poses(3)) < 0.03
    assert "Traceback" not in node.log


def test_slow_work_holds_up_nothing_else_and_a_bug_costs_only_its_scans(rig, drive, tmp_path):
    diagnostics = rig.listen(DiagnosticArray, "/diagnostics")
    slow_disk, slow_table, bug = (tmp_path / name for name in ("slow_disk", "slow_table", "bug"))
    slow_disk.touch()
    node = rig.start(NODE, prelude=FAULTS, map_file=rig.map_file(drive))
    rig.play(drive)
    rig.until(slow_disk.read_text)
    rig.call(Empty, "reinitialize_global_localization")
    rig.run(0.3)
    assert rig.rmse(rig.more_poses(3)) < 0.05
    slow_disk.unlink()

    slow_table.touch()
    at_start = []

    def end_after_five_poses(topic, message):
        if slow_table.exists() and slow_table.read_text():
            at_start.append(len(rig.poses))
            if len(rig.poses) >= at_start[0] + 5:
                slow_table.unlink()
        return message

    rig.alter = end_after_five_poses
    assert set_parameter(rig, "sigma_hit", 0.15).successful
    assert not slow_table.exists()

    bug.touch()
    rig.until(lambda: "every update fails" in diagnostics[-1].status[0].message)
    assert diagnostics[-1].status[0].level == DiagnosticStatus.ERROR
    bug.unlink()
    assert rig.rmse(rig.more_poses(3)) < 0.05
    rig.until(lambda: values(diagnostics)["state"] == "tracking")
    assert diagnostics[-1].status[0].level == DiagnosticStatus.WARN
    assert "ZeroDivisionError: a bug" in diagnostics[-1].status[0].message
    assert int(values(diagnostics)["internal_errors"]) > 1
    assert node.log.count("Traceback") == 1


def test_it_hears_a_best_effort_click_and_large_reliable_clouds(rig):
    drive = simulate("twin_rooms", Scenario(seed=2, duration=600, parked=True))
    rig.publishers["/scan"] = rig.other.create_publisher(PointCloud2, "points", reliable(5))
    clicks = rig.endpoints.publisher(PoseWithCovarianceStamped, "initialpose", best_effort(1))
    fields = [
        PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1)
        for index, name in enumerate("xyz")
    ]
    size = [2000]

    def as_cloud(topic, message):
        if topic != "/scan":
            return message
        angles = message.angle_min + message.angle_increment * np.arange(len(message.ranges))
        points = np.full((size[0], 3), np.nan, "<f4")
        rays = np.column_stack([np.cos(angles), np.sin(angles)])
        points[: len(rays)] = np.column_stack([rays * message.ranges[:, None], 0 * angles])
        cloud = PointCloud2(header=to_header("laser", stamp_of(message)), fields=fields)
        cloud.height, cloud.width, cloud.point_step, cloud.row_step = 1, size[0], 12, points.nbytes
        cloud.data.frombytes(points.tobytes())
        return cloud

    rig.alter = as_cloud
    rig.start(NODE, map_file=rig.map_file(drive), cloud_topic="points")
    rig.play(drive)
    rig.until(lambda: rig.state == "searching")
    click = PoseWithCovarianceStamped(header=to_header("map", 0))
    click.pose.pose = to_pose(drive.true_pose(0))
    clicks.publish(click)
    assert rig.rmse(rig.more_poses(10)[-3:]) < 0.03

    size[0] = 170_000  # 2 MB
    rig.scans_sent.clear()
    rig.until(lambda: len(rig.scans_sent) == 20)
    sent = set(rig.scans_sent)
    rig.until(lambda: stamp_of(rig.poses[-1]) >= max(sent))
    assert len(sent - set(map(stamp_of, rig.poses))) <= 3  # a busy node skips overtaken scans
