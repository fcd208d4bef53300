"""How far the map's geometry is from the world's, by how much it corrects the robot's motion."""

import math

import numpy as np

from pf_localization.geometry.se2 import Pose, between
from pf_localization.localizer.priors import DISTORTION
from pf_localization.models.motion.increment import Increment
from pf_localization.models.sensor.fit import Counts

STRETCH = 2.0  # m over which corrections are summed, so that the noise of single scans cancels
MEMORY = 5  # stretches
MOST = 0.04  # m for each √m
SCALE_MEMORY = 50.0  # m
LIKELY_SCALE = 0.008  # a smaller error of scale is more likely the motion's, and is mostly ignored
ROUGH_MISS = 0.15  # m by which a thing misses its wall, if it is only near it
VIEW = 3.0  # m of a map over which one scan's match averages its errors


class Distortion:
    def __init__(self) -> None:
        self._rate = 0.0  # m² for each m, along each axis
        self._x = self._y = self._travel = 0.0  # the corrections in this stretch, and its length
        self.scale = 1.0  # m on the map for each m in the world: drawn plans are often off
        self._excess, self._measured = (
            0.0,
            SCALE_MEMORY / 5,
        )  # its estimate less 1, and the m behind that
        self._update()

    def added_to(self, moved: Increment) -> Increment:
        """A motion in the world, as a motion on the map."""
        x, y, turn = moved.step
        length = math.hypot(x, y) + abs(turn) + 1e-3
        unknown = LIKELY_SCALE * (SCALE_MEMORY / 5 / self._measured) ** 2  # of the scale, so far
        dx, dy, turned = moved.drift
        unknown = math.copysign(unknown, x * dx + y * dy)
        drift = (dx + unknown * x, dy + unknown * y, turned)
        return Increment(moved.step, moved.covariance + length * self._noise, drift)

    def of_a_view(self, counts: Counts) -> float:
        """The m² that it adds, along each axis, to a pose from one scan."""
        return VIEW * self._rate + (ROUGH_MISS * counts.rough / (counts.confirmed + 1)) ** 2

    def learn(self, predicted: Pose, corrected: Pose, moved: Increment) -> None:
        step = moved.step
        length = math.hypot(step[0], step[1])
        if math.hypot(*moved.drift[:2]) < length / 1000:  # the scans measured it, not the wheels
            x, y, _ = between(predicted, corrected)
            gained = (self.scale - 1) * length + (x * step[0] + y * step[1]) / length
            self._measured = min(self._measured + length, SCALE_MEMORY)
            self._excess += (gained - self._excess * length) / self._measured
            self.scale = 1 + self._excess**3 / (self._excess**2 + LIKELY_SCALE**2)
        self._x += corrected[0] - predicted[0]
        self._y += corrected[1] - predicted[1]
        self._travel += length
        if self._travel >= STRETCH:
            seen = min((self._x**2 + self._y**2) / 2 / self._travel, MOST**2)
            self._rate += (seen - self._rate) / MEMORY
            self._x = self._y = self._travel = 0.0
            self._update()

    def _update(self) -> None:
        rate = max(self._rate, DISTORTION[0] ** 2)
        self._noise = np.diag([rate, rate, DISTORTION[1] ** 2])  # for each m of travel
