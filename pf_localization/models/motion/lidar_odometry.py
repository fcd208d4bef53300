"""How the robot has moved, by its recent scans and its wheels, and whether it was carried off."""

import math
from typing import NamedTuple

import numpy as np

from pf_localization.geometry.se2 import IDENTITY, FloatArray, Pose, between, compose, is_near
from pf_localization.models.motion import alignment, breaks
from pf_localization.models.motion.alignment import AGREEING, INFORMATION
from pf_localization.models.motion.increment import Increment
from pf_localization.models.motion.local_map import CONFIRM_AFTER, PATIENCE, WINDOW, LocalMap
from pf_localization.models.motion.mixture import (
    COVARIANCE,
    MEAN,
    SHARE,
    Motion,
    MotionModel,
)
from pf_localization.models.motion.surfels import View, count_contradictions, view_of
from pf_localization.models.motion.ways import Ways
from pf_localization.models.scan import MAX_RANGE, Scan

KEY = (0.25, 0.15, 0.5)  # m, rad or s between the scans that enter the local map
LONGEST_GAP = 100.0  # s; a longer one says no less, and its variances could not be inverted
MAX_DRIFT = 0.2  # m of drift that the local map may hold
CROWDED = 0.11  # contradictions for each agreeing surfel that people cause
NATS_PER_CONTRADICTION = 0.5
TRIES, TRY_SURFELS = 600, 30  # coarse steps to try where no way fits, and surfels for each


class ScanMotion(NamedTuple):
    pose: Pose  # of the base in the local frame
    information: FloatArray  # (3, 3) that the scan alone gave, in the base frame
    run: int  # counts the breaks; poses of different runs are unrelated
    increment: Increment  # since the last scan
    log_break: float  # the log probability that the robot was carried off since then
    is_key: bool  # whether the scan entered the local map
    slipping: bool  # whether the wheels disagree with the scans


class LidarOdometry:
    """Each scan is matched to the local map, and the wheels fill in what it leaves open."""

    def __init__(self, wheels: MotionModel) -> None:
        self.ways, self.local_map = Ways(wheels), LocalMap()
        self.pose, self.run = IDENTITY, 0
        self._rng = np.random.default_rng(0)
        self._odometry: Pose | None = None
        self._time: float | None = None
        self._age = 0.0  # m of travel, and more for drift: it sets when surfels are forgotten
        self._drifted = 0.0  # m that have not aged the local map yet
        self._breaks = breaks.BreakDetector()
        self._period = 0.0  # s between scans, on average
        self.view = view_of(Scan(np.empty((0, 4))))  # of the last scan
        self.restart()

    def restart(self, remembered: Scan | None = None) -> None:
        """Clear the local map. A scan from before is as likely as not to be from this very spot."""
        self.local_map.clear()
        self.run += 1
        self._seen: tuple[View, Pose, float] | None = None  # the last view that showed anything
        self._key = (self.pose, -math.inf)
        self._began = math.inf
        if remembered:
            self._seen = (view_of(remembered), self.pose, -math.inf)
            self.local_map.add(self._seen[0], self.pose, -math.inf, self._age)

    def update(self, scan: Scan, odometry: Pose | None, time: float) -> ScanMotion:
        """Take one scan, with the base's pose in the odometry frame if there is one."""
        view = self.view = view_of(scan)
        seconds = max(abs(time - (time if self._time is None else self._time)), 0.01)
        seconds = min(seconds, LONGEST_GAP)
        # Scans are taken at a steady rate, however their stamps bunch up.
        self._period = seconds if self._period <= 0.01 else self._period
        self._period += (min(seconds, 10 * self._period) - self._period) / 20
        seconds = max(seconds, self._period)
        reported = between(self._odometry, odometry) if odometry and self._odometry else None
        if self._time is None:
            reported = IDENTITY
        elif reported and math.hypot(reported[0], reported[1]) > MAX_RANGE:  # its origin has moved
            reported = None
        ways = self.ways.predict(reported, seconds)
        fitted = self._fit(view, ways, time, reported is not None)
        best, log_break = self._check(view, fitted, time)
        if log_break > breaks.CLEAR_BREAK:  # the match means nothing
            self.restart()
            fitted = self._fit(view, ways, time, reported is not None)
            best = fitted[fitted[:, SHARE].argmax()]
        elif log_break > breaks.SUSPECTED_BREAK:  # the map must judge this scan on its own
            self.restart()
        step, _, drift = increment = self.ways.take(ways, fitted, reported, seconds)
        self._odometry, self._time, self.pose = odometry, time, compose(self.pose, step)
        self._drifted += math.hypot(drift[0], drift[1])
        information, is_key = best[INFORMATION:].reshape(3, 3), self._remember(view, time)
        return ScanMotion(
            self.pose, information, self.run, increment, log_break, is_key, self.ways.slipping
        )

    def _fit(self, view: View, ways: FloatArray, time: float, aided: bool) -> FloatArray:
        """Each way's posterior. If the scan fits worse than usual, also from a coarse search."""
        local = (self.local_map.surfels, self.local_map.index)
        young = time - self._began < 2 * KEY[2] + CONFIRM_AFTER or self._key[1] == self._began
        unconfirmed = (0.3 if young else 0.0) if aided else (1.0 if young else 0.1)

        def fit(ways: FloatArray, starts: FloatArray) -> FloatArray:
            given = (*local, view.surfels, self.pose, ways)
            return alignment.fit_ways(*given, np.ascontiguousarray(starts), unconfirmed)

        fitted = fit(ways, ways[:, MEAN:COVARIANCE])
        agreeing = fitted[fitted[:, SHARE].argmax(), AGREEING]
        if not len(self.local_map) or agreeing >= 0.8 * self._breaks.overlap * len(view.surfels):
            return fitted
        even = ways.copy()
        even[:, SHARE] = 1.0
        tries = Motion(even).sample(np.tile(self.pose, (TRIES, 1)), self._rng)
        few = np.ascontiguousarray(view.surfels[:: len(view.surfels) // TRY_SURFELS + 1])
        start = between(self.pose, tries[alignment.overlaps(*local, few, tries).argmax()].tolist())
        starts = np.vstack([ways[:, MEAN:COVARIANCE], np.tile(start, (len(ways), 1))])
        first, again = np.split(fit(ways, starts), 2)
        return np.where(again[:, :1] > first[:, :1], again, first)

    def _check(self, view: View, fitted: FloatArray, time: float) -> tuple[FloatArray, float]:
        """The likeliest way, and the log probability of a break.

        Where it contradicts the last view by more than people do, all ways are reweighed by that.
        """
        best = int(fitted[:, SHARE].argmax())
        if self._seen is None or not len(view.surfels):
            return fitted[best], -math.inf
        last, last_pose, last_time = self._seen

        def contradictions(way: FloatArray) -> int:
            pose = compose(self.pose, way[MEAN:COVARIANCE].tolist())
            return count_contradictions(last, view, between(last_pose, pose))

        count = contradictions(fitted[best])
        if count > CROWDED * fitted[best, AGREEING]:
            counts = np.array([contradictions(way) for way in fitted])
            fitted[:, SHARE] -= NATS_PER_CONTRADICTION * counts
            best = int(fitted[:, SHARE].argmax())
            count = int(counts[best])
        counted = (len(view.surfels), float(fitted[best, AGREEING]), count)
        return fitted[best], self._breaks.log_break(*counted, abs(time - last_time))

    def _remember(self, view: View, time: float) -> bool:
        if not len(view.surfels):
            return False
        self._seen = (view, self.pose, time)
        pose, key_time = self._key
        if is_near(pose, self.pose, KEY[0], KEY[1]) and abs(time - key_time) < KEY[2]:
            return False
        # However fast it drifts, a surfel must last until it can be confirmed, and stop the drift.
        blurred = min(self._drifted, MAX_DRIFT / (2 * PATIENCE))
        self._drifted = min(self._drifted, MAX_DRIFT) - blurred
        self._age += math.dist(pose[:2], self.pose[:2]) + WINDOW * blurred / MAX_DRIFT
        self.local_map.add(view, self.pose, time, self._age)
        self._key, self._began = (self.pose, time), min(self._began, time)
        return True
