"""How far the map's geometry is from the world's, by how much it corrects the robot's motion."""

import math

import numpy as np

from pf_localization.geometry.se2 import Pose
from pf_localization.localizer.priors import DISTORTION
from pf_localization.models.motion.increment import Increment
from pf_localization.models.sensor.fit import Counts

STRETCH = 2.0  # m over which corrections are summed, so that the noise of single scans cancels
MEMORY = 5  # stretches
MOST = 0.04  # m for each √m
VIEW = 3.0  # m of a map over which one scan's match averages its errors
ROUGH_MISS = 0.15  # m by which a thing misses its wall, if it is only near it


class Distortion:
    def __init__(self) -> None:
        self._rate = 0.0  # m² for each m, along each axis
        self._x = self._y = self._travel = 0.0  # the corrections in this stretch, and its length

    def added_to(self, moved: Increment) -> Increment:
        """A motion in the world, as a motion on the map."""
        x, y, turn = moved.step
        length, rate = math.hypot(x, y) + abs(turn) + 1e-3, max(self._rate, DISTORTION[0] ** 2)
        noise = np.array(((rate, 0.0, 0.0), (0.0, rate, 0.0), (0.0, 0.0, DISTORTION[1] ** 2)))
        return Increment(moved.step, moved.covariance + length * noise, moved.drift)

    def of_a_view(self, counts: Counts) -> float:
        """The m² that it adds, along each axis, to a pose from one scan."""
        return VIEW * self._rate + (ROUGH_MISS * counts.rough / (counts.confirmed + 1)) ** 2

    def learn(self, predicted: Pose, corrected: Pose, step: Pose) -> None:
        self._x += corrected[0] - predicted[0]
        self._y += corrected[1] - predicted[1]
        self._travel += math.hypot(step[0], step[1])
        if self._travel >= STRETCH:
            seen = min((self._x**2 + self._y**2) / 2 / self._travel, MOST**2)
            self._rate += (seen - self._rate) / MEMORY
            self._x = self._y = self._travel = 0.0
