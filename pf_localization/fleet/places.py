"""Where a site causes trouble: the findings of many bags, gathered by place."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any

RADIUS = 1.0  # m; what happens this near to a place happens there
# The kinds of finding that are about a place rather than a robot, the gravest first.
KINDS = {
    "lost": "lost",
    "poor_fit": "poor fit",
    "slip": "wheels slipped",
    "off_map": "left the map",
    "map_changed": "map changed",
}


@dataclass
class _Place:
    kind: str
    x: float
    y: float
    bags: set[int] = field(default_factory=set)


class Places:
    """A bag counts once at a place, however often it had that trouble there."""

    def __init__(self) -> None:
        self._squares: defaultdict[tuple[str, int, int], list[_Place]] = defaultdict(list)

    def add(self, bag: int, findings: Iterable[Mapping[str, Any]]) -> None:
        for finding in findings:
            for each in finding["occurrences"]:
                if finding["kind"] in KINDS and each["x"] is not None:
                    self._place_at(finding["kind"], each["x"], each["y"]).bags.add(bag)

    def as_json(self) -> list[dict[str, Any]]:
        """The gravest kind first, and within it the place with the most bags."""
        places = [place for square in self._squares.values() for place in square]
        places.sort(key=lambda place: (list(KINDS).index(place.kind), -len(place.bags)))
        return [vars(place) | {"bags": sorted(place.bags)} for place in places]

    def _place_at(self, kind: str, x: float, y: float) -> _Place:
        column, row = math.floor(x / RADIUS), math.floor(y / RADIUS)
        around = product([kind], range(column - 1, column + 2), range(row - 1, row + 2))
        for square in around:
            for place in self._squares.get(square, ()):
                if math.hypot(place.x - x, place.y - y) <= RADIUS:
                    return place
        self._squares[kind, column, row].append(place := _Place(kind, x, y))
        return place
