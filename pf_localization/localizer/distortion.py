"""How far the map's geometry is from the world's, by how much it corrects the robot's motion."""

import math

import numpy as np

from pf_localization.geometry.se2 import Pose
from pf_localization.localizer.priors import DISTORTION
from pf_localization.models.motion.increment import Increment

STRETCH = 2.0  # m over which corrections are summed, so that the noise of single scans cancels
MEMORY = 5  # stretches
MOST = 0.04  # m for each √m
VIEW = 4.5  # m of a map over which one scan's match averages its errors


class Distortion:
    def __init__(self) -> None:
        self._rate = 0.0  # m² for each m, along each axis
        self._x = self._y = self._travel = 0.0  # the corrections in this stretch, and its length
        self._update()

    def added_to(self, moved: Increment) -> Increment:
        """A motion in the world, as a motion on the map."""
        x, y, turn = moved.step
        length = math.hypot(x, y) + abs(turn) + 1e-3
        return Increment(moved.step, moved.covariance + length * self._noise, moved.drift)

    def learn(self, predicted: Pose, corrected: Pose, step: Pose) -> None:
        self._x += corrected[0] - predicted[0]
        self._y += corrected[1] - predicted[1]
        self._travel += math.hypot(step[0], step[1])
        if self._travel >= STRETCH:
            seen = min((self._x**2 + self._y**2) / 2 / self._travel, MOST**2)
            self._rate += (seen - self._rate) / MEMORY
            self._x = self._y = self._travel = 0.0
            self._update()

    def _update(self) -> None:
        rate = max(self._rate, DISTORTION[0] ** 2)
        self._noise = np.diag([rate, rate, DISTORTION[1] ** 2])  # for each m of travel
        self.of_a_view = np.diag([VIEW * self._rate, VIEW * self._rate, 0.0])
