"""People, as a lidar sees them: circles that move."""

import math
from collections.abc import Callable

import numpy as np

from pf_localization.geometry.se2 import FloatArray
from pf_localization.simulator.scenario import Scenario
from pf_localization.simulator.world import World

PERSON_RADIUS = 0.2  # m
PERSONAL_SPACE = 0.7  # m from the robot's centre, at which a walker steps aside
LONGEST_WALK = 10.0  # m to either side of the route
BUSY_TIME = 120.0  # s; walkers cross the part of the route that is driven by then


class People:
    """Those who keep up with the robot, even through walls, and those who go their own way."""

    def __init__(
        self,
        scenario: Scenario,
        world: World,
        robot_at: Callable[[FloatArray], FloatArray],
        rng: np.random.Generator,
    ) -> None:
        # Per follower: bearing, pace around the robot, mean distance from it, phase of the sway.
        self._followers = rng.uniform(
            (0, -0.4, 1.0, 0), (math.tau, 0.4, 1.8, math.tau), (scenario.people, 4)
        )
        times = rng.uniform(0, min(scenario.duration, BUSY_TIME), scenario.walkers)
        ways = [_straight_way(world, place, rng) for place in robot_at(times)[:, :2]]
        self._starts, self._ends = np.reshape(ways, (-1, 2, 2)).transpose(1, 0, 2)
        lengths = np.linalg.norm(self._ends - self._starts, axis=1)
        self._paces = rng.uniform(0.5, 1.5, len(ways)) / np.maximum(lengths, 1.0)  # ways per s
        self._phases = rng.uniform(0, 2, len(ways))

    def __len__(self) -> int:
        return len(self._followers) + len(self._starts)

    def places(self, time: float, robot: FloatArray) -> FloatArray:
        """(N, 2) centres, with the robot at (x, y)."""
        bearing, pace, distance, phase = self._followers.T
        bearing = bearing + pace * time
        distance = distance + 0.4 * np.sin(0.6 * time + phase)
        followers = np.column_stack([distance * np.cos(bearing), distance * np.sin(bearing)])

        along = np.abs((self._phases + self._paces * time) % 2 - 1)
        walkers = self._starts + along[:, None] * (self._ends - self._starts) - robot
        walkers *= np.maximum(PERSONAL_SPACE / (np.hypot(*walkers.T) + 1e-9), 1)[:, None]
        return np.asarray(np.concatenate([followers, walkers]) + robot)


def _straight_way(world: World, place: FloatArray, rng: np.random.Generator) -> FloatArray:
    """The two ends of the longest of a few free lines through a place."""
    headings = rng.uniform(0, math.pi, 6)
    ahead = np.column_stack([np.cos(headings), np.sin(headings)])
    directions = np.concatenate([ahead, -ahead])
    free = world.ranges(np.hstack([np.broadcast_to(place, (12, 2)), directions]), LONGEST_WALK)
    lengths = np.clip(free - 2 * PERSON_RADIUS, 0, LONGEST_WALK)
    ends = (place + lengths[:, None] * directions).reshape(2, -1, 2)
    return np.asarray(ends[:, lengths.reshape(2, -1).sum(axis=0).argmax()])
