import bag_forms as forms
import numpy as np
import pytest

from pf_localization.errors import LocalizationError
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.replay.bag import Bag
from pf_localization.replay.topics import choose_topics
from pf_localization.simulator import messages
from pf_localization.simulator.scenario import Lidar

ORIGIN = (0.0, 0.0, 0.0)


def message_for(topic, frame):
    if "scan" in topic:
        return messages.scan_message(0, Lidar(frame=frame or "laser"), np.arange(3.0), np.ones(3))
    if "tf" in topic:
        return messages.tf_message(0, ORIGIN, *(frame or "odom>base_link").split(">"))
    if "map" in topic:
        return messages.map_message(OccupancyGrid(np.zeros((2, 2), np.int8), 0.05))
    if "pose" in topic:
        return messages.initial_pose_message(0, ORIGIN)
    odometry = messages.odometry_message(0, ORIGIN)
    odometry.header.frame_id = frame or "odom"
    return odometry


def choose(folder, description, needs_map=False, **given):
    """`description` lists topics, each with an optional `:frame`."""
    topics = [item.partition(":") for item in description.split()]
    events = [(topic, 0.0, message_for(topic, frame)) for topic, _, frame in topics]
    with Bag(forms.bare_mcap(events, folder)) as bag:
        return choose_topics(bag, given, needs_map)


TWO_ROBOTS = "/a/scan:l1 /a/odom /a/tf /a/initialpose /b/scan:l2 /b/odom /b/tf /b/initialpose"


@pytest.mark.parametrize(
    ("description", "given", "expected"),
    [
        ("/base_scan /vesc/odom", {}, {"scans": ["/base_scan"], "odometry": "/vesc/odom"}),
        ("/base_scan /tf", {"scan_topic": "scan", "odom_topic": "odom"}, {"scans": ["/base_scan"]}),
        ("/f/scan:f /r/scan:r /odom /tf", {}, {"scans": ["/f/scan", "/r/scan"], "tf": "/tf"}),
        ("/scan:f /scan2:r /tf", {"scan_topic": "scan"}, {"scans": ["/scan"]}),
        ("/scan /scan2 /tf", {"extra_scan_topics": "scan2"}, {"scans": ["/scan", "/scan2"]}),
        ("/scan /scan_filtered /tf", {}, {"scans": ["/scan"]}),
        ("/scan /odom /camera/odom /odometry/filtered", {}, {"odometry": "/odom"}),
        ("/scan /wheels /truth:world", {}, {"odometry": "/wheels"}),
        ("/scan /wheels /visual /tf", {}, {"odometry": None, "tf": "/tf"}),
        ("/scan /tf /amcl_pose", {}, {"initial_pose": None, "pose_fix": None}),
        ("/scan", {}, {"odometry": None, "tf": None}),
        ("/r/scan /r/pose_fix /s/pose_fix", {}, {"pose_fix": "/r/pose_fix"}),
        ("/scan /pose_fix /tag_pose", {"fix_topic": "tag_pose"}, {"pose_fix": "/tag_pose"}),
        ("/scan /pose_fix", {"fix_topic": ""}, {"pose_fix": None}),
        (
            TWO_ROBOTS,
            {"scan_topic": "b/scan"},
            {"odometry": "/b/odom", "tf": "/b/tf", "initial_pose": "/b/initialpose"},
        ),
        ("/r/scan /r/tf /map /r/costmap", {"needs_map": True}, {"map": "/map"}),
        ("/scan /tf /floor_map /costmap", {"needs_map": True}, {"map": "/floor_map"}),
    ],
)
def test_choice(tmp_path, description, given, expected):
    topics = choose(tmp_path, description, **given)
    assert {role: getattr(topics, role) for role in expected} == expected


@pytest.mark.parametrize(
    ("description", "given", "message"),
    [
        (TWO_ROBOTS, {}, "/a/scan and /b/scan.*scan_topic"),
        ("/scan1:a /scan2:b /tf:a/odom>a /tf:b/odom>b", {}, "/scan1 and /scan2"),
        ("/scan_raw /scan_filtered /tf", {}, "/scan_filtered and /scan_raw"),
        ("/scan /wheels /visual", {}, "/visual and /wheels.*odom_topic"),
        ("/scan /tf", {"scan_topic": "lidar"}, "no topic lidar.*LaserScan topics: /scan"),
        ("/odom /tf", {}, "no lidar.*/odom, /tf"),
        ("/scan /tf /tag_pose", {"fix_topic": "uwb"}, "no topic uwb.*/tag_pose"),
        ("/scan /tf /costmap", {"needs_map": True}, "--map.*/costmap"),
    ],
)
def test_error_lists_the_candidates(tmp_path, description, given, message):
    with pytest.raises(LocalizationError, match=message):
        choose(tmp_path, description, **given)
