"""What /diagnostics says of the lidars and the wheels: their faults and their calibration."""

import math
from collections.abc import Callable

import numpy as np

from pf_localization.inputs.notices import Notice
from pf_localization.inputs.pipeline import Pipeline
from pf_localization.inputs.result import Result

SLIP_SHOWN_FOR = 10.0  # s after the last slip; another within that time is not logged again
SLIP = "the wheels disagree with the scans: following the scans. Check for slip or a dead encoder"


class SensorHealth:
    """Adds slips, which can be over between two reports, to the pipeline's lasting faults."""

    def __init__(self, notify: Callable[[Notice], None]) -> None:
        self._notify = notify
        self._slip = Notice("warning", "slip", SLIP, -math.inf)

    def record(self, result: Result, now: float) -> None:
        if result.estimate.slipping:
            last, self._slip = self._slip, Notice("warning", "slip", SLIP, now)
            if now - last.time >= SLIP_SHOWN_FOR:
                self._notify(self._slip)

    def faults(self, pipeline: Pipeline, now: float) -> list[Notice]:
        slips = [self._slip] if now - self._slip.time < SLIP_SHOWN_FOR else []
        return [*pipeline.faults(), *slips]


def calibration_values(pipeline: Pipeline) -> dict[str, str]:
    """What the drive has shown so far, under the names that summary.json gives it."""
    calibration = pipeline.calibration()
    sensors = [*calibration["lidars"].items(), ("odometry", calibration["odometry"])]
    return {
        f"{sensor}: {name}": " ".join(f"{number:.4f}" for number in np.atleast_1d(value))
        for sensor, values in sensors
        for name, value in values.items()
        if value is not None
    }
