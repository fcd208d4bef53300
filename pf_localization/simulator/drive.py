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

from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import IDENTITY, FloatArray, Pose, compose, wrap_angle
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.maps.map_file import load_map
from pf_localization.simulator import messages
from pf_localization.simulator.floor_plans import FLOOR_PLANS
from pf_localization.simulator.free_space import FreeSpace
from pf_localization.simulator.rays import cast_at_circles
from pf_localization.simulator.route import Route, choose_stops
from pf_localization.simulator.scenario import Lidar, Scenario
from pf_localization.simulator.world import MapWorld, PlanWorld

__all__ = ["Drive", "Event", "Lidar", "Scenario", "choose_world", "simulate"]

Event = tuple[str, float, Any]  # topic, arrival, message

PERSON_RADIUS = 0.2  # m
FIRST_SCAN_TIME = 0.047  # s; scans fall between odometry's samples, as on a robot
ODOMETRY_BATCH = 500  # samples computed at once

# Each has its own random stream, so that changing one option leaves the rest of a drive alone.
_FURNITURE, _ROUTE, _PEOPLE, _ODOMETRY, _FIRST_LIDAR = range(5)


def simulate(world: str | OccupancyGrid = "office", scenario: Scenario | None = None) -> "Drive":
    """Plan a drive in a built-in world, by name, or on a map."""
    scenario = scenario or Scenario()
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

    def __init__(self, world: MapWorld | PlanWorld, scenario: Scenario) -> None:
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
        # Per person: bearing, pace around the robot, mean distance from it, phase of the sway.
        self._people = self._rng(_PEOPLE).uniform(
            (0, -0.4, 1.0, 0), (math.tau, 0.4, 1.8, math.tau), (scenario.people, 4)
        )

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
        x, y, yaw = self._route.poses_at(self._route_times(np.array([seconds], dtype=float)))[0]
        return float(x), float(y), wrap_angle(yaw)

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

    def _odometry(self) -> Iterator[Event]:
        rate = self.scenario.odometry_rate
        pose = IDENTITY
        for index, step in enumerate(self._odometry_steps()):
            time = index / rate
            if time > self.scenario.duration:
                return
            stamp = self.stamp_ns(time)
            speed, turn_rate = step[0] * rate, step[2] * rate
            yield "/tf", time, messages.tf_message(stamp, pose)
            yield "/odom", time, messages.odometry_message(stamp, pose, speed, turn_rate)
            pose = compose(pose, step)

    def _odometry_steps(self) -> Iterator[Pose]:
        """What the wheels report from each sample to the next, in the base frame."""
        scenario, rng = self.scenario, self._rng(_ODOMETRY)
        period = 1 / scenario.odometry_rate
        for first in itertools.count(0, ODOMETRY_BATCH):
            along = self._route_times(
                period * np.arange(first, first + ODOMETRY_BATCH, dtype=float)
            )
            before = self._route.poses_at(along)
            after = before if scenario.parked else self._route.poses_at(along + period)
            dx, dy, turn = (after - before).T
            cos, sin = np.cos(before[:, 2]), np.sin(before[:, 2])
            distance = np.hypot(dx, dy)
            slip, skid = scenario.odometry_noise * rng.standard_normal((2, ODOMETRY_BATCH))
            forward = scenario.odometry_scale * (cos * dx + sin * dy) + slip * np.sqrt(distance)
            left = scenario.odometry_scale * (cos * dy - sin * dx)
            turned = scenario.odometry_turn_scale * turn + skid * np.sqrt(distance + np.abs(turn))
            turned += scenario.yaw_creep * period
            yield from zip(forward.tolist(), left.tolist(), turned.tolist(), strict=True)

    def _scans(self, lidar: Lidar, rng: np.random.Generator) -> Iterator[Event]:
        angles = messages.beam_angles(lidar)
        ahead, left, facing = lidar.mounting
        bearings = facing + (-angles if lidar.upside_down else angles)
        delays = np.arange(lidar.beams if lidar.sweep_time else 1) * lidar.sweep_time / lidar.beams
        for index in itertools.count():
            time = FIRST_SCAN_TIME + index / lidar.rate
            if time + lidar.sweep_time > self.scenario.duration:
                return
            x, y, yaw = self._route.poses_at(self._route_times(time + delays)).T
            rays = np.empty((lidar.beams, 4))
            rays[:, 0] = x + ahead * np.cos(yaw) - left * np.sin(yaw)
            rays[:, 1] = y + ahead * np.sin(yaw) + left * np.cos(yaw)
            rays[:, 2], rays[:, 3] = np.cos(yaw + bearings), np.sin(yaw + bearings)
            ranges = self._world.ranges(rays, lidar.max_range)
            if self.scenario.people:
                people = self._people_around(time) + np.array([x[0], y[0]])
                ranges = np.minimum(ranges, cast_at_circles(rays, people, PERSON_RADIUS))
            ranges += lidar.noise * rng.standard_normal(lidar.beams)
            ranges[ranges > lidar.max_range] = np.inf
            scan = messages.scan_message(self.stamp_ns(time), lidar, angles, ranges)
            yield lidar.topic, time + lidar.sweep_time, scan

    def _people_around(self, time: float) -> FloatArray:
        """(N, 2) offsets from the robot. People keep up with it, and walls may hide them."""
        bearing, pace, distance, phase = self._people.T
        bearing = bearing + pace * time
        distance = distance + 0.4 * np.sin(0.6 * time + phase)
        return np.column_stack([distance * np.cos(bearing), distance * np.sin(bearing)])
