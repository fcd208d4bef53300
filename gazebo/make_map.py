"""Draws map.yaml from the boxes of the building in world.sdf: python gazebo/make_map.py"""

from pathlib import Path
from xml.etree import ElementTree

from pf_localization.maps.grid import OccupancyGrid
from pf_localization.maps.map_file import save_map
from pf_localization.simulator.floor_plans import Box, FloorPlan
from pf_localization.simulator.world import draw_map

WORLD = Path(__file__).with_name("world.sdf")


def _numbers(element: ElementTree.Element, path: str) -> list[float]:
    return [float(word) for word in element.findtext(path, "").split()]


def map_of_world() -> OccupancyGrid:
    """Each link of the building must be one upright box that reaches the lidar's height."""
    world = ElementTree.parse(WORLD).getroot()
    boxes = []
    for link in world.iterfind(".//model[@name='building']/link"):
        x, y, _, _, _, yaw = _numbers(link, "pose")
        length, width, _ = _numbers(link, "visual/geometry/box/size")  # a GPU lidar sees visuals
        boxes.append(Box(x, y, length, width, yaw))
    x, y, *_ = _numbers(world, ".//model[@name='robot']/pose")
    return draw_map(FloorPlan(outlines=[], inside=[(x, y)], fixtures=boxes))


if __name__ == "__main__":
    save_map(map_of_world(), WORLD.with_name("map.yaml"))
