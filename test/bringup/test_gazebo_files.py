"""What can be checked of gazebo/ without Gazebo. gazebo/check.py runs the real one."""

import runpy
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import yaml

from pf_localization.bringup.gazebo import LIDAR_FRAME, isolate_gazebo
from pf_localization.geometry.se2 import transform_points
from pf_localization.maps.grid import FREE, OCCUPIED, UNKNOWN
from pf_localization.maps.map_file import load_map

FOLDER = Path(__file__).resolve().parents[2] / "gazebo"
WORLD = ElementTree.parse(FOLDER / "world.sdf").getroot()


def numbers(element, path):
    return [float(word) for word in element.findtext(path).split()]


def test_the_map_is_current():
    drawn = runpy.run_path(str(FOLDER / "make_map.py"))["map_of_world"]()
    assert load_map(FOLDER / "map.yaml").fingerprint == drawn.fingerprint, "run gazebo/make_map.py"


def test_the_map_has_each_box_where_the_robot_would_bump_into_it():
    grid = load_map(FOLDER / "map.yaml")
    links = WORLD.findall(".//model[@name='building']/link")
    assert len(links) > 4
    for link in links:
        x, y, _, _, _, yaw = numbers(link, "pose")
        length, width, _ = numbers(link, "collision/geometry/box/size")
        faces = np.array([[length, 0], [-length, 0], [0, width], [0, -width]]) / 2
        assert (grid.occupancy_at(transform_points((x, y, yaw), faces)) == OCCUPIED).all()
        assert grid.occupancy_at(np.array([[x, y]])) == UNKNOWN
    assert grid.occupancy_at(np.array([numbers(WORLD, ".//model[@name='robot']/pose")[:2]])) == FREE


def test_the_bridge_and_the_lidars_frame_match_a_world_that_downloads_nothing():
    topics = {element.text for element in WORLD.iter() if element.tag.endswith("topic")}
    bridged = {row["gz_topic_name"] for row in yaml.safe_load((FOLDER / "bridge.yaml").read_text())}
    assert bridged == topics | {"/clock", "/model/robot/pose"}
    scoped = ".//model[@name='{}']/link[@name='{}']/sensor[@name='{}']"
    assert WORLD.find(scoped.format(*LIDAR_FRAME.split("/"))) is not None
    assert WORLD.find(".//uri") is None


def test_gazebos_transport_is_confined_whatever_the_user_had_set():
    environment = {"GZ_IP": "their address", "GZ_RELAY": "their robot", "IGN_PARTITION": "lab"}
    isolate_gazebo(environment)
    assert environment["GZ_IP"] == environment["IGN_IP"] == "127.0.0.1"
    assert environment["GZ_PARTITION"] == environment["IGN_PARTITION"] != "lab"
    assert "GZ_RELAY" not in environment
