"""How a building and its map come to differ.

Each trouble changes a `Site` and returns a few words on how bad it is. Where the building has
nothing for it to change, it returns None.
"""

import math
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field

from numpy.random import Generator

from pf_localization.simulator.episodes.buildings import Building, pallet
from pf_localization.simulator.floor_plans import Box, Point


@dataclass
class Site:
    """A building as it was mapped, and as it is today."""

    mapped: Building
    today: Building
    focus: Point  # on the main way. Local changes are near it, and the robot drives there first
    approach: tuple[float, float] = (3, 10)  # m from the focus, between which the robot starts
    glass: list[tuple[float, float, float, float]] = field(default_factory=list)  # x0, y0, x1, y1
    mapped_until: float = math.inf  # the map ends at this x
    drawn_scale: float | None = None  # map over true size, if the map is an architect's plan

    @classmethod
    def of(cls, building: Building, rng: Generator) -> "Site":
        """With nothing changed yet."""
        focus = (building.length * rng.uniform(0.35, 0.8), building.way)
        mapped = deepcopy(building)
        for room in mapped.rooms:
            room.seen = rng.random() < 0.7
        return cls(mapped, building, focus)


def restocked(site: Site, rng: Generator) -> str | None:
    """Bays are emptied, or get another load."""
    today, share = site.today, rng.uniform(0.3, 0.9)
    for bay in today.bays:
        if rng.random() < share:
            today.furniture = [box for box in today.furniture if not _stands_in(box, bay)]
            if rng.random() < 0.6:
                today.furniture.append(pallet(bay, rng))
    return f"{share:.0%} of the bays" if today.bays else None


def doors(site: Site, rng: Generator) -> str | None:
    """Other doors are shut than on the map."""
    share = rng.uniform(0.25, 0.6)
    for room in site.today.rooms:
        room.shut ^= rng.random() < share
    return f"{share:.0%} changed" if site.today.rooms else None


def shifted_racks(site: Site, rng: Generator) -> str | None:
    """The nearest racks have all moved the same way, with their loads."""
    today, count, distance = site.today, int(rng.integers(1, 4)), rng.uniform(0.3, 0.6)
    dx, dy = [(0, distance), (0, -distance), (distance, 0), (-distance, 0)][rng.integers(4)]
    today.racks.sort(key=lambda rack: math.dist(_bounds(rack)[:2], site.focus))
    for rack in today.racks[:count]:
        bounds = _bounds(rack)
        for boxes in (rack, today.furniture):
            boxes[:] = [
                box._replace(x=box.x + dx, y=box.y + dy) if _stands_in(box, bounds) else box
                for box in boxes
            ]
    if not today.racks:
        return None
    site.approach = (10, 14)  # a robot that starts among them cannot tell what has moved
    return f"{count} by {distance:.2f} m"


def moved_things(site: Site, rng: Generator) -> str | None:
    """Furniture is pushed aside."""
    share = rng.uniform(0.2, 0.6)
    for box in _take_furniture(site.today, share, rng):
        dx, dy, turn = rng.normal(0, (0.4, 0.4, 0.25)).tolist()
        site.today.add_furniture(box._replace(x=box.x + dx, y=box.y + dy, yaw=box.yaw + turn))
    return f"{share:.0%}"


def removed_things(site: Site, rng: Generator) -> str | None:
    """Furniture is gone."""
    share = rng.uniform(0.2, 0.6)
    _take_furniture(site.today, share, rng)
    return f"{share:.0%}"


def new_things(site: Site, rng: Generator) -> str | None:
    """Boxes and carts stand about, and a row of them along the main way."""
    today, before = site.today, len(site.today.furniture)
    today.scatter(round(today.length * today.width / rng.uniform(10, 30)), 1.6, rng)
    y = today.way + rng.choice([-1, 1]) * 0.75
    for index in range(rng.integers(1, 5)):
        today.add_furniture(Box(site.focus[0] + 1.3 * index, y + rng.normal(0, 0.02), 1.1, 0.5))
    added = len(today.furniture) - before
    return f"{added}" if added else None


def unmapped_wing(site: Site, rng: Generator) -> str | None:
    """The map ends before the robot's first stop."""
    depth = rng.uniform(3, min(9, site.focus[0] - 4))
    site.mapped_until = site.focus[0] - depth
    return f"{depth:.0f} m deep"


def floor_plan(site: Site, rng: Generator) -> str | None:
    """The map is an architect's plan: walls only, all doors open, and not quite to scale."""
    if site.mapped.racks:
        return None
    site.mapped.furniture = []
    for room in site.mapped.rooms:
        room.shut, room.seen = False, True
    site.drawn_scale = rng.uniform(0.98, 1.02)
    return f"scale {site.drawn_scale:.3f}"


def glass(site: Site, rng: Generator) -> str | None:
    """A stretch of rooms has a glass front. The map shows a wall, and nothing behind it."""
    if not site.today.rooms:
        return None
    face, reach = site.today.rooms[rng.choice([0, -1])].face, rng.uniform(3, 15)
    for mapped, room in zip(site.mapped.rooms, site.today.rooms, strict=True):
        if room.face == face and room.left - reach < site.focus[0] < room.right + reach:
            y = mapped.door.y
            wall = Box((room.left + room.right) / 2, (face + y) / 2, room.right - room.left, 0)
            mapped.front, mapped.shut = [wall._replace(width=abs(y - face))], False
            mapped.seen = False
            room.front, room.shut = [], False
            site.glass.append((room.left, face, room.right, face))
    return f"{site.glass[-1][2] - site.glass[0][0]:.0f} m"


def _take_furniture(building: Building, share: float, rng: Generator) -> list[Box]:
    boxes = [building.furniture[index] for index in rng.permutation(len(building.furniture))]
    count = round(share * len(boxes))
    building.furniture = boxes[count:]
    return boxes[:count]


def _bounds(boxes: list[Box]) -> Box:
    """Around boxes that lie along the axes."""
    xs = [box.x + side * box.length / 2 for box in boxes for side in (-1, 1)]
    ys = [box.y + side * box.width / 2 for box in boxes for side in (-1, 1)]
    length, width = max(xs) - min(xs), max(ys) - min(ys)
    return Box(min(xs) + length / 2, min(ys) + width / 2, length, width)


def _stands_in(box: Box, area: Box) -> bool:
    return abs(box.x - area.x) <= area.length / 2 and abs(box.y - area.y) <= area.width / 2


# How common each is, where the building allows it.
STALENESS: dict[Callable[[Site, Generator], str | None], float] = {
    restocked: 5,
    doors: 4,
    shifted_racks: 3,
    moved_things: 2,
    removed_things: 1,
    new_things: 2,
    unmapped_wing: 1.2,
    floor_plan: 1.2,
    glass: 2,
}
