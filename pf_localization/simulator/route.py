"""The robot's true motion: a round trip through the free space, driven again and again."""

import math
from itertools import pairwise

import numpy as np

from pf_localization.geometry.se2 import FloatArray, wrap_angle
from pf_localization.simulator.free_space import FreeSpace
from pf_localization.simulator.scenario import Scenario

STOPS = 10  # on a round trip
TIME_STEP = 0.02  # s between the stored poses
RAMP_TIME = 0.5  # s from standstill to full speed
SMOOTHING_PASSES = 16  # each rounds a path's corners a little more


class Route:
    """A differential drive's poses over time. It rolls along curves and turns on the spot."""

    def __init__(self, space: FreeSpace, stops: FloatArray, scenario: Scenario) -> None:
        paths = (space.path(start, goal) for start, goal in pairwise([*stops, stops[0]]))
        legs = [_poses_along(path) for path in paths if len(path) > 1]
        if not legs:  # There is room only to spin.
            legs = [np.array([[*space.path(stops[0], stops[0])[0], yaw] for yaw in (0, 3)])]
        pieces = [legs[0][:1]]
        for leg in [*legs, legs[0][:1]]:
            x, y, yaw = pieces[-1][-1]
            facing = yaw + wrap_angle(leg[0, 2] - yaw)
            pieces.append(_in_time(np.array([[x, y, yaw], [x, y, facing]]), scenario))
            pieces.append(_in_time(leg + np.array([0, 0, facing - leg[0, 2]]), scenario))
        self._poses = np.concatenate(pieces)
        self.lap_time = (len(self._poses) - 1) * TIME_STEP

    def poses_at(self, times: FloatArray) -> FloatArray:
        """(N, 3) poses at N times in seconds. Yaw is continuous, not wrapped."""
        laps, within = np.divmod(times, self.lap_time)
        steps = within / TIME_STEP
        index = np.minimum(steps.astype(int), len(self._poses) - 2)
        before, after = self._poses[index], self._poses[index + 1]
        poses: FloatArray = before + (steps - index)[:, None] * (after - before)
        poses[:, 2] += laps * (self._poses[-1, 2] - self._poses[0, 2])
        return poses


def choose_stops(space: FreeSpace, start: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Stops for a round trip, each the farthest of a few draws from the one before."""
    stops = [start]
    for _ in range(STOPS - 1):
        places = space.random_places(3, rng)
        stops.append(places[np.linalg.norm(places - stops[-1], axis=1).argmax()])
    return np.array(stops)


def _poses_along(path: FloatArray) -> FloatArray:
    """Smooth a path of cells, keeping its ends, and face along it."""
    for _ in range(SMOOTHING_PASSES):
        path[1:-1] = (path[:-2] + 2 * path[1:-1] + path[2:]) / 4
    dx, dy = np.gradient(path, axis=0).T
    return np.column_stack([path, np.unwrap(np.arctan2(dy, dx))])


def _in_time(poses: FloatArray, scenario: Scenario) -> FloatArray:
    """Resample to one pose per time step, from rest to rest, within the robot's limits."""
    dx, dy, turn = np.diff(poses, axis=0).T
    fastest = np.maximum(np.hypot(dx, dy) / scenario.speed, np.abs(turn) / scenario.turn_rate)
    progress = np.concatenate([[0], np.cumsum(fastest)])  # s, flat out
    if progress[-1] < 1e-9:
        return poses[-1:]
    count = math.ceil((progress[-1] + RAMP_TIME) / TIME_STEP) + 1
    elapsed = (np.arange(count) + 0.5) * TIME_STEP
    eased = np.cumsum(np.minimum(np.minimum(elapsed, elapsed[::-1]), RAMP_TIME))
    eased *= progress[-1] / eased[-1]
    return np.column_stack([np.interp(eased, progress, values) for values in poses.T])
