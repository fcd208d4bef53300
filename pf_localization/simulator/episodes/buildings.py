"""Random buildings. Each is a rectangle from the origin, with a main way along x. In metres."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from pf_localization.simulator.floor_plans import Box, FloorPlan, Point

WALL = 0.15  # m thick


@dataclass
class Room:
    """A room beside the main way."""

    left: float
    right: float
    face: float  # y of its front wall's face to the main way
    front: list[Box]  # the wall on both sides of the door
    door: Box
    inside: Point
    shut: bool = False
    seen: bool = True  # it is on the map even if its door is shut


@dataclass
class Building:
    """The parts of a building, by how they may change."""

    length: float
    width: float
    way: float  # y of the main way, which is free from end to end
    walls: list[Box] = field(default_factory=list)  # and pillars
    rooms: list[Room] = field(default_factory=list)
    racks: list[list[Box]] = field(default_factory=list)  # each moves as one
    bays: list[Box] = field(default_factory=list)  # where a pallet may stand
    furniture: list[Box] = field(default_factory=list)  # and pallets

    def plan(self) -> FloorPlan:
        """As a lidar sees it."""
        fixtures = [*self.walls, *(box for rack in self.racks for box in rack)]
        for room in self.rooms:
            fixtures += [*room.front, room.door] if room.shut else room.front
        return FloorPlan(
            outlines=[[(0, 0), (self.length, 0), (self.length, self.width), (0, self.width)]],
            inside=[(0.5, self.way), *(room.inside for room in self.rooms if room.seen)],
            fixtures=fixtures,
            furniture=list(self.furniture),
        )

    def add_furniture(self, box: Box) -> None:
        """Put it there, unless it would block the main way or a door."""
        cos, sin = abs(math.cos(box.yaw)), abs(math.sin(box.yaw))
        half_x = (box.length * cos + box.width * sin) / 2
        half_y = (box.length * sin + box.width * cos) / 2
        in_a_door = any(
            abs(box.x - room.door.x) < half_x + 0.5 and abs(box.y - room.door.y) < half_y + 1.0
            for room in self.rooms
        )
        indoors = half_x < box.x < self.length - half_x and half_y < box.y < self.width - half_y
        if indoors and not in_a_door and abs(box.y - self.way) > half_y + 0.45:
            self.furniture.append(box)

    def scatter(self, count: int, largest: float, rng: Generator) -> None:
        """Try `count` things of up to `largest` m, anywhere."""
        low, high = (0, 0, 0.3, 0.3, 0), (self.length, self.width, largest, largest / 2, math.pi)
        for values in rng.uniform(low, high, (count, 5)).tolist():
            self.add_furniture(Box(*values))


def office(rng: Generator) -> Building:
    """Cluttered rooms that all differ, on both sides of a corridor."""
    length, corridor = rng.uniform(22, 42), rng.uniform(1.6, 2.8)
    depths = rng.uniform(3.5, 7, 2).tolist()
    building = Building(length, sum(depths) + corridor, depths[0] + corridor / 2)
    for side, depth in zip((-1, 1), depths, strict=True):
        edges = _spaced(length - 2.8, 2.8, 8, rng)
        for left, right in pairwise([0.0, *edges, length]):
            door = rng.uniform(left + 0.9, right - 0.9)
            room = _add_room(building, left, right, door, side * corridor / 2, rng.uniform(1, 1.3))
            room.shut = rng.random() < 0.1
            for box in _room_furniture(right - left, depth, rng):
                building.add_furniture(box._replace(x=left + box.x, y=room.face + side * box.y))
    for x in rng.uniform(0, length, rng.integers(1, 7)).tolist():  # cabinets and bins
        y = building.way + rng.choice([-1, 1]) * (corridor / 2 - 0.17)
        building.add_furniture(Box(x, y, rng.uniform(0.3, 1.5), 0.3))
    return building


def ward(rng: Generator) -> Building:
    """Equal rooms, equally furnished, on both sides of a corridor."""
    count, pitch = int(rng.integers(7, 13)), rng.uniform(3.4, 5)
    depth, corridor = rng.uniform(4, 6), rng.uniform(2, 3)
    building = Building(count * pitch, 2 * depth + corridor, depth + corridor / 2)
    door, door_width = rng.uniform(0.9, pitch - 0.9), rng.uniform(1, 1.4)
    furniture = _room_furniture(pitch, depth, rng)[:4]
    for side in (-1, 1):
        for left in (pitch * index for index in range(count)):
            offset = side * corridor / 2
            room = _add_room(building, left, left + pitch, left + door, offset, door_width)
            room.shut = rng.random() < 0.25
            for box in furniture:
                x = left + box.x + rng.normal(0, 0.04)
                building.add_furniture(box._replace(x=x, y=room.face + side * box.y))
    return building


def warehouse(rng: Generator) -> Building:
    """Blocks of equal racks: closed shelves, or pallets between posts."""
    rows, blocks, bays = rng.integers((4, 2, 3), (8, 4, 6)).tolist()
    aisle, crossing, bay = rng.uniform((2, 2.5, 1.8), (3.4, 4, 2.7)).tolist()
    depth, stocked = rng.uniform(1.0, 1.6), rng.uniform(0.6, 0.95)
    closed, backed = rng.random() < 0.3, rng.random() < 0.5
    run, pitch = bays * bay, aisle + depth
    length = blocks * (run + crossing) + crossing + rng.uniform(0, 4)
    way = aisle / 2 + pitch * int(rng.integers(1, rows))
    building = Building(length, rows * pitch + aisle, way)
    for y in (aisle + depth / 2 + row * pitch for row in range(rows)):
        for left in (crossing + block * (run + crossing) for block in range(blocks)):
            if closed:
                building.racks.append([Box(left + run / 2, y, run, depth)])
                continue
            posts = [
                Box(left + index * bay, y + side * depth / 2, 0.1, 0.1)
                for index in range(bays + 1)
                for side in (-1, 1)
            ]
            building.racks.append([*posts, Box(left + run / 2, y, run, 0.1)] if backed else posts)
            for index in range(bays):
                building.bays.append(Box(left + (index + 0.5) * bay, y, bay - 0.7, depth - 0.1))
    building.furniture = [pallet(bay, rng) for bay in building.bays if rng.random() < stocked]
    building.scatter(int(rng.integers(3, 12)), 1.2, rng)
    return building


def pallet(bay: Box, rng: Generator) -> Box:
    """A load, set down in a bay as a forklift does it."""
    dx, dy, yaw = rng.normal(0, (0.1, 0.04, 0.02)).tolist()
    return Box(bay.x + dx, bay.y + dy, bay.length * rng.uniform(0.7, 1), bay.width, yaw)


def hall(rng: Generator) -> Building:
    """An open floor with a grid of pillars, and machines or stands."""
    columns, rows = rng.integers((4, 3), (7, 5)).tolist()
    pitch_x, pitch_y, pillar = rng.uniform((5, 5, 0.3), (7.5, 7.5, 0.7)).tolist()
    building = Building(columns * pitch_x, rows * pitch_y, 1.5 * pitch_y)
    building.walls = [
        Box(column * pitch_x, row * pitch_y, pillar, pillar)
        for column in range(1, columns)
        for row in range(1, rows)
    ]
    building.scatter(round(building.length * building.width / rng.uniform(15, 50)), 3.0, rng)
    return building


def corridor(rng: Generator) -> Building:
    """A long corridor, or a ring of them, bare but for a buttress every few metres."""
    length, span = rng.uniform(30, 55), rng.uniform(1.8, 3.2)
    ring = rng.random() < 0.5
    building = Building(length, rng.uniform(9, 14) if ring else span, span / 2)
    faces = [(0.0, span)]
    if ring:
        width = building.width
        building.walls.append(Box(length / 2, width / 2, length - 2 * span, width - 2 * span))
        faces.append((width - span, width))
    for pair in faces:
        for x in _spaced(length - span, 3, 7, rng):
            building.walls.append(
                Box(x, pair[rng.choice(2)], *rng.uniform(0.3, (0.8, 0.6)).tolist())
            )
        for x in rng.uniform(span, length - span, rng.integers(2, 6)).tolist():
            y = (pair[0] + 0.2, pair[1] - 0.2)[rng.choice(2)]
            building.add_furniture(Box(x, y, rng.uniform(0.4, 1.6), 0.35))
    return building


def _spaced(end: float, least: float, most: float, rng: Generator) -> list[float]:
    """Places from 0 to `end`, at uneven steps."""
    places = np.cumsum(rng.uniform(least, most, math.ceil(end / least)))
    return list(places[places < end].tolist())


def _add_room(
    building: Building, left: float, right: float, door: float, offset: float, door_width: float
) -> Room:
    """`door` is its x, and `offset` leads from the main way to the room's front."""
    side, face = math.copysign(1, offset), building.way + offset
    y, back = face + side * WALL / 2, building.width if side > 0 else 0.0
    pieces = ((left, door - door_width / 2), (door + door_width / 2, right))
    front = [Box((start + end) / 2, y, end - start, WALL) for start, end in pieces]
    leaf = Box(door, face + side * (WALL - 0.02), door_width + 0.02, 0.04)
    building.rooms.append(Room(left, right, face, front, leaf, (door, face + side * 0.6)))
    if left > 0:
        building.walls.append(Box(left, (y + back) / 2, WALL, abs(back - y)))
    return building.rooms[-1]


def _room_furniture(width: float, depth: float, rng: Generator) -> list[Box]:
    """Cupboards at the walls, desks, chairs and bins, from the room's front left corner."""
    boxes = []
    for _ in range(2 + int(width * depth / rng.uniform(4, 9))):
        x, y, kind = rng.uniform((0.9, 1.1, 0), (width - 0.9, depth - 0.9, 1)).tolist()
        long, short = rng.uniform((0.8, 0.4), (1.7, 0.8)).tolist()
        if kind < 0.25:
            boxes.append(Box(x, depth - short / 2 - 0.05, long, short))
        elif kind < 0.55:
            gap = short / 2 + 0.1
            boxes.append(Box(gap if kind < 0.4 else width - gap, y, short, long))
        elif kind < 0.7:
            boxes.append(Box(x, y, long, short, rng.normal(0, 0.3)))
        else:
            boxes.append(Box(x, y, short * 0.6, short * 0.6, rng.uniform(0, math.pi)))
    return boxes


BUILDINGS: dict[str, Callable[[Generator], Building]] = {
    draw.__name__: draw for draw in (office, ward, warehouse, hall, corridor)
}
