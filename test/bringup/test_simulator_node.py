import os
import signal
import subprocess
import sys

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="the simulator's node needs ROS 2")

from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import OccupancyGrid, Odometry
from sensor_msgs.msg import LaserScan
from tf2_msgs.msg import TFMessage

from pf_localization.bringup.sandbox import running
from pf_localization.node.ros.endpoints import latched
from pf_localization.simulator.drive import Scenario, simulate
from pf_localization.simulator.messages import planar, stamp_of
from tools.rig import Rig

NODE = [sys.executable, "-m", "pf_localization.bringup.simulator_node", "--ros-args"]


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path) as rig:
        os.environ["ROS_HOME"] = str(tmp_path)  # the rig restores the environment
        yield rig


def test_it_publishes_the_drive_and_latches_what_a_latecomer_needs(rig):
    drive = simulate("hall", Scenario(speed=2))
    scans, odometry = rig.listen(LaserScan, "scan"), rig.listen(Odometry, "odom")
    truths = rig.listen(PoseStamped, "true_pose")
    with running([*NODE, "-p", "world:=hall", "-p", "speed:=2", "-p", "beams:=90"]) as node:
        rig.until(lambda: len(scans) > 10 and truths and odometry)
        maps = rig.listen(OccupancyGrid, "map", latched())
        mountings = rig.listen(TFMessage, "/tf_static", latched())
        rig.until(lambda: maps and mountings)
        node.send_signal(signal.SIGTERM)
        assert node.wait(10) == 0

    assert np.array_equal(maps[0].data, drive.map.cells.ravel())
    assert mountings[0].transforms[0].child_frame_id == scans[0].header.frame_id
    assert len(scans[0].ranges) == 90
    truth = next(pose for pose in truths if stamp_of(pose) == stamp_of(scans[8]))
    seconds = (stamp_of(truth) - stamp_of(maps[0])) / 1e9  # the map is stamped at the start
    assert planar(truth.pose) == pytest.approx(drive.true_pose(seconds))


@pytest.mark.parametrize("assignment", ["world:=moon", "people:=1.5"])
def test_a_bad_parameter_gets_one_line(rig, assignment):
    result = subprocess.run([*NODE, "-p", assignment], capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert len(result.stderr.splitlines()) == 1
    assert all(word in result.stderr for word in assignment.split(":="))
