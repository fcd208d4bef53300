"""The `amcl` executable, with this test in the roles of Nav2's manager and BasicNavigator."""

import time
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("bond.msg")
pytest.importorskip("nav2_msgs.msg")

from bond.msg import Status
from geometry_msgs.msg import PoseWithCovarianceStamped
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from nav2_msgs.msg import ParticleCloud
from nav2_msgs.srv import SetInitialPose
from nav_msgs.msg import OccupancyGrid
from rcl_interfaces.srv import GetParameters
from std_srvs.srv import Empty

from pf_localization.maps import grid
from pf_localization.node.ros.conversions import to_header, to_map, to_pose
from pf_localization.node.ros.endpoints import best_effort, latched, reliable
from pf_localization.simulator.drive import Scenario, simulate

STOCK_FILE = Path(__file__).with_name("nav2_amcl.yaml")


class Manager:
    """nav2_lifecycle_manager's side: a transition, get_state, and a bond after activation."""

    def __init__(self, rig):
        self.rig = rig
        self.heard = rig.listen(Status, "bond")
        self._publisher = rig.endpoints.publisher(Status, "bond", reliable(5))

    def change(self, name):
        transition = Transition(id=getattr(Transition, f"TRANSITION_{name.upper()}"))
        request = ChangeState.Request(transition=transition)
        success = self.rig.call(ChangeState, "amcl/change_state", request).success
        return success, self.rig.call(GetState, "amcl/get_state").current_state.label

    def bring_up(self):
        assert self.change("configure") == (True, "inactive")
        self.heard.clear()
        self.heard.arrivals.clear()
        assert self.change("activate") == (True, "active")
        self.rig.until(self.beats, timeout=2.0)
        self.say("amcl", True)

    def say(self, bond_id, active):
        self._publisher.publish(Status(id=bond_id, instance_id="manager", active=active))

    def beats(self, active=True):
        """When the node's own statuses arrived."""
        return [
            arrival
            for status, arrival in zip(self.heard, self.heard.arrivals, strict=True)
            if (status.id, status.active) == ("amcl", active) and status.instance_id != "manager"
        ]

    def longest_silence(self):
        return np.diff([*self.beats(), time.monotonic()]).max()


def as_footprint(topic, message):
    """Nav2's file names base_footprint."""
    for stamped in getattr(message, "transforms", [message]):
        if stamped.header.frame_id == "base_link":
            stamped.header.frame_id = "base_footprint"
        if getattr(stamped, "child_frame_id", "") == "base_link":
            stamped.child_frame_id = "base_footprint"
    return message


def endpoints_of_amcl(rig):
    return [
        sorted(name for name, _ in listing("amcl", "/"))
        for listing in (
            rig.node.get_publisher_names_and_types_by_node,
            rig.node.get_subscriber_names_and_types_by_node,
            rig.node.get_service_names_and_types_by_node,
        )
    ]


def test_bringup_twice_with_the_stock_parameters(rig, drive):
    manager = Manager(rig)
    map_server = rig.endpoints.publisher(OccupancyGrid, "map", latched())
    map_server.publish(to_map(to_header("map", 0), drive.map))
    navigator = rig.endpoints.publisher(PoseWithCovarianceStamped, "initialpose", reliable(10))
    clouds = rig.listen(ParticleCloud, "particle_cloud", best_effort(5))
    node = rig.start("amcl", "--params-file", str(STOCK_FILE))
    rig.alter = as_footprint
    rig.play(drive)

    # The manager's reset asks for this of every node, whatever its state.
    assert manager.change("deactivate") == (False, "unconfigured")
    rig.until(lambda: "/amcl/get_state" in endpoints_of_amcl(rig)[2])
    unconfigured = endpoints_of_amcl(rig)
    instances = set()
    for _ in range(2):
        before = len(rig.poses)
        manager.bring_up()
        # waitUntilNav2Active repeats the origin, with no covariance or stamp, until a pose comes.
        while True:
            navigator.publish(PoseWithCovarianceStamped(header=to_header("map", 0)))
            rig.run(0.3)
            if len(rig.poses) > before:
                break
        manager.say("planner_server", False)  # another node's bond is none of its business
        rig.more_poses(20)
        errors = [rig.rmse([pose]) for pose in rig.poses[before:]]  # it starts in mid-drive
        assert np.median(errors) < 0.02 and max(errors) < 0.3
        assert manager.longest_silence() < 1.0
        assert not manager.beats(active=False)
        assert sum(particle.weight for particle in clouds[-1].particles) == pytest.approx(1)
        instances |= {status.instance_id for status in manager.heard} - {"manager"}

        assert manager.change("deactivate") == (True, "inactive")
        rig.until(lambda: manager.beats(active=False) and rig.state == "waiting")
        manager.say("amcl", False)
        counts = (len(rig.poses), len(manager.beats()))
        rig.run(0.3)
        assert (len(rig.poses), len(manager.beats())) == counts
        assert manager.change("cleanup") == (True, "unconfigured")
        rig.until(lambda: endpoints_of_amcl(rig) == unconfigured, timeout=10)

    assert len(instances) == 2
    assert manager.change("unconfigured_shutdown") == (True, "finalized")
    assert node.stop() == 0
    assert "unknown parameter" not in node.log
    assert "Traceback" not in node.log


def test_a_node_that_is_leaving_draws_no_request_from_the_manager(rig):
    # Told that the bond is broken, the manager asks at once to deactivate, and waits for ever.
    manager = Manager(rig)
    node = rig.start("amcl")
    manager.bring_up()
    assert node.stop() == 0
    rig.run(0.2)
    assert not manager.beats(active=False)


def test_it_answers_the_manager_before_it_loads_the_compiler(rig):
    # A restarted node that is slow to appear makes the manager give up on every server.
    node = rig.start("amcl")
    assert rig.call(GetState, "amcl/get_state").current_state.label == "unconfigured"
    assert "llvmlite" not in Path(f"/proc/{node.popen.pid}/maps").read_text()


def test_the_services_a_large_map_and_the_end_of_the_bond(rig):
    drive = simulate("twin_rooms", Scenario(seed=2, duration=600, parked=True))
    manager = Manager(rig)
    map_server = rig.endpoints.publisher(OccupancyGrid, "map", latched())
    map_server.publish(to_map(to_header("map", 0), drive.map))
    x, y, yaw = drive.true_pose(0)
    start = {"initial_pose_x": x - 0.2, "initial_pose_y": y, "initial_pose_yaw": yaw}
    rig.start("amcl", set_initial_pose=True, **start)
    rig.play(drive)
    manager.bring_up()
    rig.call(Empty, "request_nomotion_update")
    assert rig.rmse(rig.more_poses(8)[-2:]) < 0.03

    rig.call(Empty, "reinitialize_global_localization")
    rig.until(lambda: rig.state == "searching")
    request = SetInitialPose.Request()
    request.pose.header.frame_id = "map"
    request.pose.pose.pose = to_pose((x, y, yaw))
    rig.call(SetInitialPose, "set_initial_pose", request)
    assert rig.rmse(rig.more_poses(3)) < 0.03

    # The same rooms, in a corner of a map 600 by 200 m. Moved 0.2 m, to show that it took.
    cells = np.full((4000, 12000), grid.UNKNOWN, dtype=np.int8)
    height, width = drive.map.cells.shape
    cells[:height, :width] = drive.map.cells
    left, bottom, _ = drive.map.origin
    large = grid.OccupancyGrid(cells, drive.map.resolution, (left + 0.2, bottom, 0.0))
    map_server.publish(to_map(to_header("map", 0), large))
    rig.until(lambda: abs(rig.poses[-1].pose.pose.position.x - (x + 0.2)) < 0.03)
    assert manager.longest_silence() < 2.0  # half of what the manager allows

    manager.say("amcl", False)
    rig.until(lambda: manager.beats(active=False), timeout=5)

    # Cleanup moves the start pose to where the robot is, so that configure does not send it back.
    assert manager.change("deactivate")[0] and manager.change("cleanup")[0]
    request = GetParameters.Request(names=["initial_pose.x"])
    (kept,) = rig.call(GetParameters, "amcl/get_parameters", request).values
    assert kept.double_value == pytest.approx(rig.poses[-1].pose.pose.position.x, abs=1e-3)
