"""A user's own models, with what they return checked before it reaches a kernel."""

import math

import numpy as np

from pf_localization.checks import as_table, as_vector, require, require_function
from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import FloatArray, Pose
from pf_localization.models.motion.mixture import (
    COLUMNS,
    COVARIANCE,
    MEAN,
    SHARE,
    Motion,
    MotionModel,
)
from pf_localization.models.scan import MAX_RANGE, Scan
from pf_localization.models.sensor.likelihood_field import SensorModel

# m² or rad². Variances that are any farther apart cannot be inverted in double precision.
VARIANCES = (1e-8, 1e4)


class CheckedSensor:
    def __init__(self, model: SensorModel) -> None:
        require_function(getattr(model, "log_likelihood", None), "a sensor model's log_likelihood")
        self._model = model

    def log_likelihood(self, poses: FloatArray, scan: Scan) -> FloatArray:
        scores = self._model.log_likelihood(poses.copy(), scan)  # these are the particles
        scores = as_vector(scores, len(poses), "a sensor model's log-likelihoods")
        if not (scores < np.inf).all():
            raise LocalizationError("a sensor model's log-likelihoods must not be NaN or +inf")
        return scores


class CheckedMotion:
    def __init__(self, model: MotionModel) -> None:
        require_function(getattr(model, "predict", None), "a motion model's predict")
        self._model = model

    def predict(self, step: Pose, seconds: float) -> Motion:
        require(motion := self._model.predict(step, seconds), Motion, "a Motion from predict")
        ways = as_table(motion.components, COLUMNS, "a motion's components").copy()
        shares, spreads = ways[:, SHARE], ways[:, COVARIANCE:].reshape(-1, 3, 3)
        farthest = 2 * math.hypot(*step) + MAX_RANGE
        if not (np.isfinite(ways.sum()) and (np.abs(ways[:, MEAN:COVARIANCE]) < farthest).all()):
            raise LocalizationError("a motion must be finite, and its steps of a usable size")
        if not (len(ways) and shares.min() > 0):
            raise LocalizationError("a motion needs shares above 0")
        variances, axes = np.linalg.eigh(spreads)
        if variances.min() < -VARIANCES[0]:
            raise LocalizationError("a motion's variances must not be negative")
        spreads[:] = axes * np.clip(variances, *VARIANCES)[:, None] @ axes.swapaxes(1, 2)
        shares /= shares.sum()
        return Motion(ways)
