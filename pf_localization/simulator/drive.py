"""A simulated drive: a stream of ROS 2 messages, and the truth behind them.

    drive = simulate("office", Scenario(seed=1, duration=30, people=5))  # or on any OccupancyGrid
    drive.map                                  # the OccupancyGrid to localize in
    for topic, arrival, message in drive:      # in order of arrival, made as they are asked for
        ...                                    # /tf_static once, then /tf, /odom and /scan
    drive.true_pose(12.5)                      # of base_link in the map, 12.5 s into the drive
    drive.true_pose_at_stamp(stamp_ns)         # the same, by a header's stamp

`arrival` is in seconds since the drive began, and a scan arrives as its sweep ends. The frames are
odom, base_link and each lidar's own; odometry starts at zero. Iterating again gives fresh, equal
messages. `Scenario` and `Lidar` list the options, and floor_plans.py the built-in worlds.
"""

import heapq
import itertools
import math
from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from pf_localization.checks import require
from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import IDENTITY, FloatArray, Pose, compose, wrap_angle
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.maps.map_file import load_map
from pf_localization.simulator import messages
from pf_localization.simulator.floor_plans import FLOOR_PLANS
from pf_localization.simulator.free_space import FreeSpace
from pf_localization.simulator.odometry import reported_steps
from pf_localization.simulator.people import People
from pf_localization.simulator.route import Route, choose_stops
from pf_localization.simulator.scanner import Scanner
from pf_localization.simulator.scenario import Lidar, Scenario, during
from pf_localization.simulator.world import MapWorld, PlanWorld, World

__all__ = ["Drive", "Event", "Lidar", "Scenario", "choose_world", "simulate"]

Event = tuple[str, float, Any]  # topic, arrival, message

FIRST_SCAN_TIME = 0.047  # s; scans fall between odometry's samples, as on a robot

# Each has its own random stream, so that changing one option leaves the rest of a drive alone.
_FURNITURE, _ROUTE, _PEOPLE, _ODOMETRY, _FIRST_LIDAR = range(5)


def simulate(world: str | OccupancyGrid = "office", scenario: Scenario | None = None) -> "Drive":
    """Plan a drive in a built-in world, by name, or on a map."""
    require(scenario := Scenario() if scenario is None else scenario, Scenario, "a Scenario")
    require(world, (str, OccupancyGrid), "a world's name or an OccupancyGrid")
    if isinstance(world, OccupancyGrid):
        return Drive(MapWorld(world, scenario.moved_furniture), scenario)
    if world not in FLOOR_PLANS:
        raise LocalizationError(f"there is no world {world!r}; choose {', '.join(FLOOR_PLANS)}")
    rng = np.random.default_rng([scenario.seed, _FURNITURE])
    return Drive(PlanWorld(FLOOR_PLANS[world](), scenario.moved_furniture, rng), scenario)


def choose_world(name: str | None, map_file: str | Path | None) -> str | OccupancyGrid:
    """The `world` for `simulate`, from a user who may name a built-in one or a map's YAML file."""
    if name and map_file:
        raise LocalizationError(f"give either the world {name} or the map {map_file}, not both")
    return load_map(map_file) if map_file else name or "office"


class Drive:
    """One drive. Iterate over it for its events."""

    def __init__(self, world: World, scenario: Scenario) -> None:
        self.map = world.map
        self.scenario = scenario
        self._world = world
        rng = self._rng(_ROUTE)
        space = FreeSpace(world.obstacles, scenario.start)
        if world.tour:
            stops = np.array([scenario.start or world.tour[0], *world.tour[1:]], dtype=float)
        else:
            start = np.array(scenario.start or space.random_places(1, rng)[0], dtype=float)
            stops = choose_stops(space, start, rng)
        self._route = Route(space, stops, scenario)
        self._kidnap_skip = self._skip_to_far_place(rng)
        self._people = People(scenario, world, self._poses_at, self._rng(_PEOPLE))

    def __iter__(self) -> Iterator[Event]:
        lidars = self.scenario.lidars
        yield "/tf_static", 0.0, messages.mountings_message(self.stamp_ns(0.0), lidars)
        scans = [self._scans(lidar, self._rng(_FIRST_LIDAR + n)) for n, lidar in enumerate(lidars)]
        yield from heapq.merge(self._odometry(), *scans, key=itemgetter(1))

    def stamp_ns(self, seconds: float) -> int:
        """The robot's clock, `seconds` into the drive."""
        return self.scenario.start_stamp_ns + round(seconds * 1e9)

    def true_pose(self, seconds: float) -> Pose:
        """Where the base really is, `seconds` into the drive."""
        x, y, yaw = self._poses_at(np.array([seconds], dtype=float))[0]
        return self._world.on_map((float(x), float(y), wrap_angle(yaw)))

    def true_pose_at_stamp(self, stamp_ns: int) -> Pose:
        """Where the base really is at a header's stamp."""
        return self.true_pose((stamp_ns - self.scenario.start_stamp_ns) / 1e9)

    def _rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.scenario.seed, stream])

    def _route_times(self, times: FloatArray) -> FloatArray:
        """How far along its route the robot is. A kidnap is a skip along the route."""
        along = np.zeros_like(times) if self.scenario.parked else times
        if self.scenario.kidnap_at is None:
            return along
        return along + np.where(times >= self.scenario.kidnap_at, self._kidnap_skip, 0.0)

    def _skip_to_far_place(self, rng: np.random.Generator) -> float:
        skips = np.append(0.0, rng.uniform(0, self._route.lap_time, 8))
        now = 0.0 if self.scenario.parked else self.scenario.kidnap_at or 0.0
        places = self._route.poses_at(now + skips)[:, :2]
        return float(skips[np.linalg.norm(places - places[0], axis=1).argmax()])

    def _poses_at(self, times: FloatArray) -> FloatArray:
        return self._route.poses_at(self._route_times(times))

    def _motion(self, times: FloatArray, period: float) -> tuple[FloatArray, FloatArray]:
        """The poses at `times`, and where the robot has driven `period` later: never a kidnap."""
        along = self._route_times(times)
        before = self._route.poses_at(along)
        return before, before if self.scenario.parked else self._route.poses_at(along + period)

    def _odometry(self) -> Iterator[Event]:
        rate, topics = self.scenario.odometry_rate, self.scenario.odometry_topics
        if not topics:
            return
        pose = IDENTITY
        steps = reported_steps(self.scenario, self._motion, self._rng(_ODOMETRY))
        for index, step in enumerate(steps):
            time = index / rate
            if time > self.scenario.duration:
                return
            stamp = self.stamp_ns(time)
            if "/tf" in topics:
                yield "/tf", time, messages.tf_message(stamp, pose)
            if "/odom" in topics:
                speed, turn_rate = step[0] * rate, step[2] * rate
                yield "/odom", time, messages.odometry_message(stamp, pose, speed, turn_rate)
            pose = compose(pose, step)

    def _scans(self, lidar: Lidar, rng: np.random.Generator) -> Iterator[Event]:
        scanner = Scanner(lidar, self._world, self._people, rng)
        ranges = None
        for index in itertools.count():
            time = FIRST_SCAN_TIME + index / lidar.rate
            arrival = time + lidar.sweep_time
            for start, end in sorted(lidar.stalls):
                if start <= arrival < end:
                    arrival = end
            if arrival > self.scenario.duration or arrival == math.inf:
                return
            if during(lidar.gaps, time):
                if any(start <= time and end == math.inf for start, end in lidar.gaps):
                    return
                continue
            if ranges is None or not during(lidar.frozen, time):
                ranges = scanner.measure(time, self._poses_at(time + scanner.delays))
            stamp = self.stamp_ns(time + lidar.stamp_delay)
            scan = messages.scan_message(stamp, lidar, scanner.angles, ranges)
            yield lidar.topic, arrival, scan
