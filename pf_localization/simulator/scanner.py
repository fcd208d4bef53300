"""What a lidar measures in one sweep."""

import math

import numpy as np

from pf_localization.geometry.se2 import FloatArray
from pf_localization.simulator.messages import LIDAR_HEIGHT, beam_angles
from pf_localization.simulator.people import PERSON_RADIUS, People
from pf_localization.simulator.ray_casting import cast_at_circles, cast_at_segments
from pf_localization.simulator.scenario import Lidar
from pf_localization.simulator.world import World

GLASS_RETURNS = 0.15  # the share of beams that glass sends back


class Scanner:
    """One lidar in one world."""

    def __init__(
        self, lidar: Lidar, world: World, people: People, rng: np.random.Generator
    ) -> None:
        self._lidar, self._world, self._people, self._rng = lidar, world, people, rng
        self.angles = beam_angles(lidar)
        order = np.arange(lidar.beams if lidar.sweep_time else 1)
        order = np.roll(order, round(lidar.sweep_start * lidar.beams))
        self.delays = order * lidar.sweep_time / lidar.beams  # s; one for all, or one for each beam

        angles = -self.angles if lidar.upside_down else self.angles
        descent = math.sin(lidar.pitch) * np.cos(angles)  # m down for each m along a beam
        self._slant = 1 / np.sqrt(1 - descent**2)  # m along a beam for each m over the floor
        if lidar.pitch:
            angles = np.arctan2(np.sin(angles), np.cos(angles) * math.cos(lidar.pitch))
        self._bearings = lidar.mounting[2] + angles

        # The floor and the robot's own parts are at the same ranges wherever it is.
        self._fixed_ranges = LIDAR_HEIGHT / np.maximum(descent, 1e-12)
        rays = self._rays(np.zeros((1, 3)))
        for x, y, radius in lidar.attachments:
            to_post = cast_at_circles(rays, np.array([[x, y]], dtype=float), float(radius))
            self._fixed_ranges = np.minimum(self._fixed_ranges, to_post * self._slant)

    def measure(self, time: float, poses: FloatArray) -> FloatArray:
        """The ranges of the sweep that starts at `time`. `poses` are the base's at `delays`."""
        lidar, rays = self._lidar, self._rays(poses)
        ranges = self._world.ranges(rays, lidar.max_range)
        if len(self._world.glass):
            returned = self._rng.random(lidar.beams) < GLASS_RETURNS
            to_glass = cast_at_segments(rays, self._world.glass, lidar.max_range)
            ranges = np.where(returned, np.minimum(ranges, to_glass), ranges)
        if self._people:
            people = self._people.places(time, poses[0, :2])
            ranges = np.minimum(ranges, cast_at_circles(rays, people, PERSON_RADIUS))
        ranges = np.minimum(ranges * self._slant, self._fixed_ranges)
        ranges += lidar.noise * self._rng.standard_normal(lidar.beams)
        if lidar.false_returns or lidar.missing_returns:
            early, missing, depth = self._rng.random((3, lidar.beams))
            in_the_air = depth * np.minimum(ranges, lidar.max_range)
            ranges = np.where(early < lidar.false_returns, in_the_air, ranges)
            ranges[missing < lidar.missing_returns] = np.inf
        ranges[ranges > lidar.max_range] = np.inf
        return ranges

    def _rays(self, poses: FloatArray) -> FloatArray:
        ahead, left, _ = self._lidar.mounting
        x, y, yaw = poses.T
        cos, sin = np.cos(yaw), np.sin(yaw)
        rays = np.empty((self._lidar.beams, 4))
        rays[:, 0] = x + ahead * cos - left * sin
        rays[:, 1] = y + ahead * sin + left * cos
        rays[:, 2], rays[:, 3] = np.cos(yaw + self._bearings), np.sin(yaw + self._bearings)
        return rays
