"""The built-in worlds, in metres. Walls along the axes fall on the centres of 5 cm cells."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

Point = tuple[float, float]


class Box(NamedTuple):
    """A rectangle, by its centre."""

    x: float
    y: float
    length: float
    width: float
    yaw: float = 0.0


@dataclass(frozen=True)
class FloorPlan:
    """A building, as a lidar sees it."""

    outlines: list[list[Point]]  # a polygon around each separate floor area
    inside: list[Point]  # a free point in each of them
    fixtures: list[Box] = field(default_factory=list)  # inner walls, pillars and racks
    furniture: list[Box] = field(default_factory=list)  # what may have moved since mapping
    tour: list[Point] = field(default_factory=list)  # the robot's stops; random if there are none


def _wall(x0: float, y0: float, x1: float, y1: float) -> Box:
    length, yaw = math.hypot(x1 - x0, y1 - y0), math.atan2(y1 - y0, x1 - x0)
    return Box((x0 + x1) / 2, (y0 + y1) / 2, length, 0.2, yaw)


def _rectangle(length: float, width: float) -> list[Point]:
    return [(0, 0), (length, 0), (length, width), (0, width)]


def office() -> FloorPlan:
    """Rooms that all differ, some with walls askew to the grid."""
    walls = [
        (0, 4.5, 2.6, 4.5), (3.9, 4.5, 7.2, 4.5), (8.5, 4.5, 10.6, 4.5), (5.2, 0, 5.2, 4.5),
        (10.5, 0, 10.5, 1.4), (10.5, 2.7, 10.5, 4.5), (0, 7.2, 1.2, 7.2), (2.5, 7.2, 8.8, 7.2),
        (6.4, 7.2, 6.4, 9.4), (6.4, 10.7, 6.4, 12), (10.2, 7.2, 11.6, 7.2), (11.5, 7.2, 13.1, 12),
        (14.2, 3.4, 17.6, 4.7),
    ]  # fmt: skip
    return FloorPlan(
        outlines=[[(0, 0), (16, 0), (20, 2.7), (20, 8.5), (16.3, 12), (0, 12)]],
        inside=[(3, 6)],
        fixtures=[*(_wall(*ends) for ends in walls), Box(14, 7, 0.5, 0.5), Box(17, 7.6, 0.4, 0.4)],
        furniture=[
            Box(1.3, 1.2, 1.6, 0.8), Box(4.5, 2.2, 0.6, 1.8), Box(7.6, 1.9, 1.8, 0.9, 0.35),
            Box(3.6, 9.9, 2.4, 1.1, -0.2), Box(0.5, 10.6, 0.6, 1.2), Box(9.3, 11.3, 2.0, 0.7),
            Box(9.6, 9.2, 0.7, 0.7, 0.8), Box(13.4, 1.0, 1.6, 0.8), Box(17.8, 2.6, 1.2, 0.6, 0.6),
            Box(15.2, 10.1, 1.3, 0.8, -0.75), Box(19.4, 6.2, 0.6, 1.6),
        ],
    )  # fmt: skip


def warehouse() -> FloorPlan:
    """Five rows of pallets with look-alike aisles, and a dock that breaks the symmetry."""
    rows = [4.0, 8.0, 12.0, 16.0, 20.0]
    return FloorPlan(
        outlines=[[(0, 0), (34, 0), (34, 15), (31, 15), (31, 24), (0, 24)]],
        inside=[(2, 2)],
        fixtures=[
            *(Box(16, y, 22, 0.2) for y in rows),
            Box(1, 22.5, 2, 3),
            Box(32, 5, 0.6, 0.6),
        ],
        furniture=[
            Box(6 + 2.5 * bay, y + side, 1.2, 0.6)
            for y in rows
            for bay in range(9)
            for side in (-0.5, 0.5)
        ],
    )


def corridor() -> FloorPlan:
    """70 m without a feature, driven from end to end."""
    return FloorPlan([_rectangle(70, 2.4)], inside=[(1, 1)], tour=[(2, 1.2), (68, 1.2)])


def twin_rooms() -> FloorPlan:
    """Two closed rooms that no scan tells apart, the second 10 m along x from the first."""
    shifts = (0, 10)
    outline = [(0, 0), (8, 0), (8, 3.5), (5.5, 6), (0, 6)]
    boxes = [Box(1.2, 5.2, 1.6, 0.8), Box(4.6, 2.2, 0.8, 0.6), Box(0.4, 1.4, 0.4, 1.0)]
    return FloorPlan(
        outlines=[[(x + shift, y) for x, y in outline] for shift in shifts],
        inside=[(2 + shift, 2) for shift in shifts],
        furniture=[box._replace(x=box.x + shift) for shift in shifts for box in boxes],
    )


def hall() -> FloorPlan:
    """So wide that a 12 m lidar sees nothing in the middle. The tour crosses it."""
    return FloorPlan(
        outlines=[[(0, 0), (36, 0), (36, 28), (31, 34), (0, 34)]],
        inside=[(5, 5)],
        fixtures=[Box(2, 7, 0.6, 0.6), Box(8, 1, 2, 1), Box(34, 25, 0.6, 1.2)],
        tour=[(4, 4), (30, 30), (4, 30), (32, 4)],
    )


FLOOR_PLANS: dict[str, Callable[[], FloorPlan]] = {
    plan.__name__: plan for plan in (office, warehouse, corridor, twin_rooms, hall)
}
