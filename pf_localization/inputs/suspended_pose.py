"""The pose that a gross mounting fault has ended, in case that the fault is withdrawn."""

import numpy as np

from pf_localization.geometry.se2 import FloatArray, Pose, between
from pf_localization.localizer.outside_poses import DEFAULT_SIGMAS, OutsidePose
from pf_localization.models.motion.increment import Increment
from pf_localization.models.motion.wheels import WheelModel


class SuspendedPose:
    def __init__(self, pose: Pose, covariance: FloatArray, odometry: Pose) -> None:
        self._pose, self._covariance, self._odometry = pose, covariance, odometry

    def follow(self, odometry: Pose, wheels: WheelModel) -> None:
        step, self._odometry = between(self._odometry, odometry), odometry
        moved = Increment(step, np.diag(wheels.variances(step, 0.0)))
        self._pose, self._covariance = moved.applied(self._pose, self._covariance)

    def as_given(self) -> OutsidePose:
        return OutsidePose.checked(self._pose, self._covariance + np.diag(DEFAULT_SIGMAS**2))
