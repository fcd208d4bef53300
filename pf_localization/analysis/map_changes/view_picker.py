"""Choosing the scans that may testify about the map, and placing them on it."""

import math
from collections import deque

import numpy as np

from pf_localization.analysis.map_changes.excursions import Excursions
from pf_localization.analysis.map_changes.view import View
from pf_localization.geometry.se2 import Pose, is_near
from pf_localization.inputs.result import WRONG_MOUNTING, Result
from pf_localization.localizer.estimate import Estimate, State

STEP, TURN = 0.15, 0.2  # m or rad from one view to the next, at least
PARKED_VIEWS, PARKED_INTERVAL = 5, 1.0  # views and s; more from one spot would outvote the drive
PROBATION = 3.0  # s; a pose may have been wrong for this long before it is declared lost


class ViewPicker:
    """Takes every result, and gives up each view once its pose has proved good."""

    def __init__(self, interval: float, tolerance: float) -> None:
        self._interval = interval  # s from one view to the next, at least
        self._tolerance = tolerance  # m; the largest standard deviation of an anchored position
        self._held: deque[View] = deque()
        self._excursions = Excursions()
        self._run: int | None = None
        self._latest_time = -math.inf
        self._spot: Pose | None = None
        self._views_from_spot = 0

    def add(self, result: Result, time: float) -> list[View]:
        estimate = result.estimate
        if result.dropped == WRONG_MOUNTING:  # it was wrong before that showed, too
            self._held.clear()
        if result.dropped or result.scan is None:
            return []
        if estimate.state is not State.TRACKING or estimate.pose is None:
            self._held.clear()
            return self.flush()
        motion, proved = estimate.scan_motion, []
        if motion and motion.run != self._run:
            proved, self._run = self.flush(), motion.run
        if len(result.scan) and self._is_due(estimate.pose, time):
            local_pose = motion.pose if motion else estimate.pose
            beams = result.scan.beams.astype(np.float32)
            anchored = not estimate.off_map and _sigma(estimate) <= self._tolerance
            self._held.append(View(time, estimate.pose, local_pose, anchored, beams))
        return proved + self._release(until=time - PROBATION)

    def flush(self) -> list[View]:
        """At the end of a track: the views that nothing has spoken against."""
        views = self._release(until=math.inf)
        self._excursions = Excursions()
        return views

    def _release(self, until: float) -> list[View]:
        views = []
        while self._held and self._held[0].time <= until:
            views += self._excursions.add(self._held.popleft())
        return views

    def _is_due(self, pose: Pose, time: float) -> bool:
        waited = time - self._latest_time
        if waited < self._interval:
            return False
        if self._spot is None or not is_near(pose, self._spot, STEP, TURN):
            self._spot, self._views_from_spot = pose, 0
        elif waited < PARKED_INTERVAL or self._views_from_spot == PARKED_VIEWS:
            return False
        self._latest_time = time
        self._views_from_spot += 1
        return True


def _sigma(estimate: Estimate) -> float:
    """The position's standard deviation in m, along the direction in which it is largest."""
    assert estimate.covariance is not None
    return math.sqrt(np.linalg.eigvalsh(estimate.covariance[:2, :2])[-1])
