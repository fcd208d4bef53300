import pytest

pytest.importorskip("launch_testing", reason="the launch tests need a full ROS 2: colcon test")
pytest.importorskip("tf_transformations")

from launch_observer import DOMAIN_ID, FOLDER, Observer, launch_of, office_map
from rosbags.rosbag2 import Writer
from tf_transformations import euler_matrix, translation_matrix

from pf_localization.simulator.drive import Scenario, simulate
from pf_localization.simulator.messages import TYPESTORE, tf_message

DRIVE = simulate("office", Scenario(duration=90))
RECORDED_X = 500.0  # of the bag's own map→odom


def write_bag(path):
    """The drive, as recorded beside another localizer that is far off."""
    with Writer(path, version=8) as writer:
        connections = {}
        for topic, arrival, message in DRIVE:
            stamp_ns, kind = DRIVE.stamp_ns(arrival), message.__msgtype__
            if topic == "/tf":
                other = tf_message(stamp_ns, (RECORDED_X, 0.0, 0.0), "map", "odom")
                mounting = next(iter(DRIVE))[2].transforms
                mounting[0].header.stamp = message.transforms[0].header.stamp
                message.transforms += other.transforms + mounting
            if topic == "/tf_static":
                continue
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=TYPESTORE)
            writer.write(connections[topic], stamp_ns, TYPESTORE.serialize_cdr(message, kind))
    return str(path)


def truth_at(stamp):
    x, y, yaw = DRIVE.true_pose_at_stamp(round(stamp * 1e9))
    return translation_matrix([x, y, 0]) @ euler_matrix(0, 0, yaw)


@pytest.mark.launch_test
def generate_test_description():
    bag = write_bag(FOLDER / "bag")
    return launch_of("bag.launch.py", bag=bag, map=office_map(), domain_id=str(DOMAIN_ID))


class TestBag(Observer):
    def test_it_localizes_on_the_bags_clock_without_the_recorded_localizer(self):
        self.assert_localized(truth_at=truth_at)
        self.assertNotIn(RECORDED_X, [t.transform.translation.x for t in self.transforms("map")])
        self.assertLess(self.diagnostics[-1].header.stamp.sec * 10**9, DRIVE.stamp_ns(91))
        self.assertEqual(self.saved_poses(), [])
