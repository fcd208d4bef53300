"""Poses that come from outside: from a user, a program, or a stream of position fixes."""

import math
from dataclasses import dataclass, replace
from enum import Enum

import numpy as np

from pf_localization.checks import as_array, as_pose
from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import FloatArray, Pose, wrap_angle
from pf_localization.models.motion.increment import STILL, Increment

DEFAULT_SIGMAS = np.array([0.25, 0.25, 0.15])  # m, m, rad: where none or zero is given
CLICK_SIGMAS = np.array([0.5, 0.5, 0.27])  # what RViz sends
EXACT_SIGMAS = np.array([0.04, 0.04, 0.015])
MAX_SIGMAS = np.array([1000.0, 1000.0, math.pi])
INLIER = 11.3  # the squared Mahalanobis distance that 99% of honest poses stay within


class Source(Enum):
    GIVEN = "given"  # once, by someone who vouches for it
    PLACEHOLDER = "placeholder"  # the exact origin
    FIX = "fix"  # one of a stream, with outliers


@dataclass(frozen=True, eq=False)
class OutsidePose:
    pose: Pose
    covariance: FloatArray
    source: Source
    may_be_exact: bool  # it came with a small covariance or none, as from a dock or a simulator
    since: Increment = STILL  # how the robot has moved since it was there

    @classmethod
    def checked(
        cls, pose: Pose, covariance: FloatArray | None = None, source: Source = Source.GIVEN
    ) -> "OutsidePose":
        """With a usable covariance. Raises LocalizationError for values that are not finite."""
        x, y, yaw = as_pose(pose, "the pose")
        given = as_array(np.zeros((3, 3)) if covariance is None else covariance, "the covariance")
        if given.shape != (3, 3) or not np.isfinite(given).all():
            raise LocalizationError("the pose's covariance must be 3 by 3 finite numbers")
        sigmas = np.sqrt(np.clip(given.diagonal(), 1e-8, MAX_SIGMAS**2))
        sigmas = np.where(given.diagonal() > 0, sigmas, DEFAULT_SIGMAS)
        usable = np.diag(sigmas**2)
        most = 0.99 * sigmas[0] * sigmas[1]
        usable[0, 1] = usable[1, 0] = min(max(given[0, 1], -most), most)
        if source is Source.GIVEN and x == y == yaw == 0:
            source = Source.PLACEHOLDER
        return cls(
            (x, y, wrap_angle(yaw)),
            usable,
            source,
            source is Source.GIVEN and (not given.any() or sigmas[:2].max() < DEFAULT_SIGMAS[0]),
        )

    def after(self, increment: Increment) -> "OutsidePose":
        return replace(self, since=self.since.then(increment))

    def if_exact(self, pose: Pose, covariance: FloatArray) -> tuple[Pose, FloatArray] | None:
        """Its match and a narrower covariance, if the match bears out that it was exact."""
        exact = replace(self, covariance=np.diag(EXACT_SIGMAS**2))
        if not self.may_be_exact or exact.squared_distance(pose, STILL.covariance) > INLIER:
            return None
        prior = self.since.applied(self.pose, exact.covariance)[1]
        return pose, np.linalg.inv(np.linalg.inv(prior) + np.linalg.inv(covariance))

    def innovation(self, pose: Pose, covariance: FloatArray) -> tuple[FloatArray, FloatArray]:
        """How far this is from where a robot that is now at `pose` was, and the covariance of that.

        The robot is carried back, and not this pose forward, since it may have no heading.
        """
        then, spread = self.since.reversed().applied(pose, covariance)
        gap = (self.pose[0] - then[0], self.pose[1] - then[1], wrap_angle(self.pose[2] - then[2]))
        return np.array(gap), spread + self.covariance

    def squared_distance(self, pose: Pose, covariance: FloatArray) -> float:
        gap, spread = self.innovation(pose, covariance)
        return float(gap @ np.linalg.solve(spread, gap))

    def agreement(self, pose: Pose, covariance: FloatArray) -> float:
        """From 1, within its covariance of `pose`, to -1, far outside."""
        return math.tanh((INLIER - self.squared_distance(pose, covariance)) / 4)
