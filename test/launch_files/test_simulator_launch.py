import pytest

pytest.importorskip("launch_testing", reason="the launch tests need a full ROS 2: colcon test")
pytest.importorskip("tf_transformations")

import unittest

import launch_testing
import launch_testing.asserts
import numpy as np
from launch_observer import DOMAIN_ID, Observer, launch_of
from sensor_msgs.msg import PointCloud2
from sensor_msgs_py.point_cloud2 import read_points


@pytest.mark.launch_test
@launch_testing.parametrize("kind", ["full", "sir", "sis"])
def generate_test_description(kind):
    return launch_of("simulator.launch.py", filter=kind, domain_id=str(DOMAIN_ID))


class TestSimulator(Observer):
    def test_only_sis_degenerates(self, kind):
        clouds = self.listen(PointCloud2, "particle_points")
        if kind == "sis":
            self.wait_for(lambda: min(self.health("ess"), default=99) < 3)
            self.wait_for(lambda: clouds and read_points(clouds[-1])["weight"].max() > 0.3)
            return
        self.assert_localized(0.05 if kind == "full" else 0.2)
        self.assertGreater(max(self.health("ess")), 20)
        self.assertEqual(self.saved_poses(), [])

        points = read_points(clouds[-1])
        self.assertAlmostEqual(points["weight"].sum(), 1.0, places=3)
        mean = [points["weight"] @ points[axis] for axis in "xy"]
        truth = self.truths[-1].pose.position
        self.assertLess(np.hypot(mean[0] - truth.x, mean[1] - truth.y), 0.5)


@launch_testing.post_shutdown_test()
class TestShutdown(unittest.TestCase):
    def test_every_process_ends_cleanly(self, proc_info):
        launch_testing.asserts.assertExitCodes(proc_info)
