"""How the robot has moved, by its recent scans and its wheels, and whether it was carried off."""

import math
from typing import NamedTuple

import numpy as np

from pf_localization.geometry.matrices import (
    added,
    diagonal,
    principal_axes,
    rotated,
    rows,
    stretched,
)
from pf_localization.geometry.se2 import IDENTITY, FloatArray, Pose, between, compose, is_near
from pf_localization.kernels import kernel
from pf_localization.models.motion import alignment
from pf_localization.models.motion.alignment import AGREEING, INFORMATION
from pf_localization.models.motion.increment import Increment
from pf_localization.models.motion.local_map import CONFIRM_AFTER, PATIENCE, WINDOW, LocalMap
from pf_localization.models.motion.mixture import (
    COLUMNS,
    COVARIANCE,
    MEAN,
    SHARE,
    Motion,
    MotionModel,
    set_component,
)
from pf_localization.models.motion.surfels import View, count_contradictions, view_of
from pf_localization.models.motion.wheels import SLIP_SHARE, SLIP_WIDTH
from pf_localization.models.scan import SPACING, Scan

KEY = (0.25, 0.15, 0.5)  # m, rad or s between the scans that enter the local map
# Where the wheels are absent or wrong, the robot keeps its speed, give or take:
WHEELS_FAIL = 1e-3  # the share of such steps
AGILITY = (0.7, 1.5)  # m/s and rad/s of change in a second
ABRUPT = 1e-4  # the share of steps at which the speed truly changes far faster than that
MEMORY = 0.7  # how much of a way's last probability carries over to the next step: faults last
SCALE_ERROR = 0.02  # of the wheels' distance, at the least
FAULT_DUTY = 0.2  # the share of the time for which wheels that once failed do so again
FORGIVEN_AFTER = 60.0  # s over which the speed that the wheels once missed is forgotten
MAX_DRIFT = 0.2  # m of drift that the local map may hold
TRIES, TRY_SURFELS = 600, 30  # coarse steps to try where no way fits, and surfels for each
# Of the surface that two scans can compare, people change some, and a kidnap most.
CARRIES_PER_SECOND = 1 / 3600
EVEN_SHARE, NATS_PER_SHARE = 0.25, 40.0  # the changed share that says neither, and the slope
HALF_SURE = 2.0  # m of compared surface that give half of those nats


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
        self.wheels = wheels
        self.local_map = LocalMap()
        self.pose, self.run = IDENTITY, 0
        self.travel = 0.0  # m
        self._rng = np.random.default_rng(0)
        self._odometry: Pose | None = None
        self._time: float | None = None
        self._last_step = (IDENTITY, np.diag(AGILITY[:1] + AGILITY) ** 2, 1.0)  # covariance, s
        self._shares = np.zeros(0)  # of each way, at the last step
        self._missed, self._worst_missed = (0.0, 0.0), 0.0  # m/s: lately, and the most
        self._age = 0.0  # m of travel, and more for drift: it sets when surfels are forgotten
        self._speed = (0.0, 0.0)  # m/s by the wheels, at the last step
        self._drifted = 0.0  # m since the last key scan
        self.view = view_of(Scan(np.empty((0, 4))))  # of the last scan
        self.restart()

    def restart(self, remembered: Scan | None = None) -> None:
        """Clear the local map. A scan from before is as likely as not to be from this very spot."""
        self.local_map.clear()
        self.run += 1
        self._seen: tuple[View, Pose, float] | None = None  # the last view that showed anything
        self._key = (self.pose, -math.inf)
        self._began, self._overlap = math.inf, 0.0
        if remembered:
            self._seen = (view_of(remembered), self.pose, -math.inf)
            self.local_map.add(self._seen[0], self.pose, -math.inf, self._age)

    def update(self, scan: Scan, odometry: Pose | None, time: float) -> ScanMotion:
        """Take one scan, with the base's pose in the odometry frame if there is one."""
        view = self.view = view_of(scan)
        seconds = max(abs(time - (time if self._time is None else self._time)), 0.01)
        reported = between(self._odometry, odometry) if odometry and self._odometry else None
        ways = self._ways(reported, seconds)
        fitted = self._fit(view, ways, time, reported is not None)
        best, self._shares, covariance = alignment.mix(fitted)
        log_break = self._log_break(view, fitted[best], time) if len(scan) else -math.inf
        if log_break > math.log(0.5):  # the match means nothing
            self.restart()
            fitted = self._fit(view, ways, time, reported is not None)
            best, self._shares, covariance = alignment.mix(fitted)

        step: Pose = tuple(fitted[best, MEAN:COVARIANCE].tolist())
        information = fitted[best, INFORMATION:].reshape(3, 3)
        unaided = 1.0 if reported is None else float(self._shares[-1])
        steady = (
            SCALE_ERROR * math.hypot(step[0], step[1]) + FAULT_DUTY * self._worst_missed * seconds
        )
        if reported:  # they may be right after all
            steady = max(steady, math.dist(reported[:2], step[:2]) / 2)
        drift, unseen = _drift(information, ways[best], steady, unaided)
        if reported:
            self._judge_wheels(reported, step, seconds, 1 - unseen)
        self._odometry, self._time, self._last_step = odometry, time, (step, covariance, seconds)
        self.pose = compose(self.pose, step)
        self.travel += math.hypot(step[0], step[1])
        self._drifted += math.hypot(drift[0], drift[1])
        self._overlap += 0.3 * (fitted[best, AGREEING] / max(len(view.surfels), 1) - self._overlap)
        is_key = self._remember(view, time)
        slipping = reported is not None and math.hypot(*self._missed) > KEY[0]
        increment = Increment(step, covariance, drift)
        return ScanMotion(self.pose, information, self.run, increment, log_break, is_key, slipping)

    def _ways(self, reported: Pose | None, seconds: float) -> FloatArray:
        """The wheels' ways of moving, if any, and keeping the last speed."""
        if self._time is None:
            reported = IDENTITY
        wheels = self.wheels.predict(reported, seconds).components if reported else _NO_WAYS
        last_speed, self._speed = self._speed, (0.0, 0.0)
        if reported:
            self._speed = (reported[0] / seconds, reported[1] / seconds)
        gained = (
            (self._speed[0] - last_speed[0]) * seconds,
            (self._speed[1] - last_speed[1]) * seconds,
        )
        return _with_coasting(wheels, gained, self._shares, *self._last_step, seconds)

    def _fit(self, view: View, ways: FloatArray, time: float, aided: bool) -> FloatArray:
        """Each way's posterior. If the scan fits worse than usual, also from a coarse search."""
        local = (self.local_map.surfels, self.local_map.index)
        young = time - self._began < 2 * KEY[2] + CONFIRM_AFTER or self._key[1] == self._began
        unconfirmed = 1.0 if young else 0.0 if aided else 0.1

        def fit(ways: FloatArray, starts: FloatArray) -> FloatArray:
            given = (*local, view.surfels, self.pose, ways)
            return alignment.fit_ways(*given, np.ascontiguousarray(starts), unconfirmed)

        fitted = fit(ways, ways[:, MEAN:COVARIANCE])
        agreeing = fitted[fitted[:, SHARE].argmax(), AGREEING]
        if not len(self.local_map) or agreeing >= 0.8 * self._overlap * len(view.surfels):
            return fitted
        even = ways.copy()
        even[:, SHARE] = 1.0
        tries = Motion(even).sample(np.tile(self.pose, (TRIES, 1)), self._rng)
        few = np.ascontiguousarray(view.surfels[:: len(view.surfels) // TRY_SURFELS + 1])
        start = between(self.pose, tries[alignment.overlaps(*local, few, tries).argmax()].tolist())
        both = np.tile(ways, (2, 1))
        fitted = fit(both, np.vstack([ways[:, MEAN:COVARIANCE], np.tile(start, (len(ways), 1))]))
        first, again = np.split(fitted, 2)
        return np.where(again[:, :1] > first[:, :1], again, first)

    def _log_break(self, view: View, fitted: FloatArray, time: float) -> float:
        if self._seen is None:
            return -math.inf
        pose = compose(self.pose, tuple(fitted[MEAN:COVARIANCE].tolist()))
        contradicting = count_contradictions(self._seen[0], view, between(self._seen[1], pose))
        compared = float(fitted[AGREEING]) + contradicting
        excess = contradicting - EVEN_SHARE * compared
        log_odds = math.log(min(CARRIES_PER_SECOND * max(abs(time - self._seen[2]), 0.1), 1.0))
        log_odds += NATS_PER_SHARE * excess / (compared + HALF_SURE / SPACING)
        return -math.log1p(math.exp(-log_odds))

    def _judge_wheels(self, reported: Pose, step: Pose, seconds: float, seen: float) -> None:
        """Wheels that the scans have caught out are trusted less where the scans cannot tell."""
        (x, y), rate = self._missed, seen * min(seconds, 1.0)  # it averages over a second
        x += rate * ((step[0] - reported[0]) / seconds - x)
        y += rate * ((step[1] - reported[1]) / seconds - y)
        self._missed = (x, y)
        faded = self._worst_missed * math.exp(-seen * seconds / FORGIVEN_AFTER)
        self._worst_missed = max(faded, math.hypot(x, y) - SCALE_ERROR)

    def _remember(self, view: View, time: float) -> bool:
        if not len(view.surfels):
            return False
        self._seen = (view, self.pose, time)
        pose, key_time = self._key
        if is_near(pose, self.pose, KEY[0], KEY[1]) and abs(time - key_time) < KEY[2]:
            return False
        # However fast it drifts, a surfel must last until it can be confirmed, and stop the drift.
        blurred = WINDOW * min(self._drifted / MAX_DRIFT, 1 / (2 * PATIENCE))
        self._age, self._drifted = self._age + math.dist(pose[:2], self.pose[:2]) + blurred, 0.0
        self.local_map.add(view, self.pose, time, self._age)
        self._key, self._began = (self.pose, time), min(self._began, time)
        return True


_NO_WAYS = np.empty((0, COLUMNS))


@kernel
def _with_coasting(
    wheels: FloatArray,
    gained: tuple[float, float],
    last_shares: FloatArray,
    last_step: Pose,
    last_covariance: FloatArray,
    last_seconds: float,
    seconds: float,
) -> FloatArray:
    """Add the way that keeps the last step's speed or, with no wheels, a usual and a wide one.

    Args:
        gained: m by which the wheels have sped up. Spinning ones still show a gentle change.
    """
    ways = np.empty((len(wheels) + 1 if len(wheels) else 2, COLUMNS))
    for k in range(len(wheels)):
        for part in range(COLUMNS):
            ways[k, part] = wheels[k, part]
    ratio, lasting = min(seconds, 1.0) / last_seconds, seconds * seconds * min(seconds, 1.0)
    linear, angular = AGILITY[0] ** 2 * lasting, min(AGILITY[1] ** 2 * lasting, 1.0)
    change, kept = diagonal(linear, linear, angular), stretched(last_step, ratio)
    # The speed is never less known than within a second's change.
    unknown = (last_covariance[0, 0] + last_covariance[1, 1]) / (AGILITY[0] * last_seconds) ** 2
    spread = added(change, rows(last_covariance), ratio * ratio / max(unknown, 1.0))
    if len(wheels):
        gentle = gained[0] ** 2 + gained[1] ** 2 < 4 * linear
        mean = (kept[0] + gentle * gained[0], kept[1] + gentle * gained[1], kept[2])
        set_component(ways, len(wheels), WHEELS_FAIL, mean, spread)
    else:
        set_component(ways, 0, 1 - SLIP_SHARE, kept, spread)
        set_component(ways, 1, SLIP_SHARE, kept, added(spread, change, SLIP_WIDTH**2 / 2))
    if len(last_shares) == len(ways):
        for k in range(len(ways)):
            ways[k, SHARE] += MEMORY * (last_shares[k] - ways[k, SHARE])
    for k in range(len(wheels)):
        squared = (ways[k, MEAN] - kept[0]) ** 2 + (ways[k, MEAN + 1] - kept[1]) ** 2
        ways[k, SHARE] *= ABRUPT + math.exp(-squared / (spread[0][0] + spread[1][1]))
    return ways


@kernel
def _drift(
    information: FloatArray, way: FloatArray, steady: float, unaided: float
) -> tuple[Pose, float]:
    """The steady error along the direction that the scan shows least, and how little it shows."""
    _, weak, axis = principal_axes(information[0, 0], information[0, 1], information[1, 1])
    prior = rotated(rows(way[COVARIANCE:].reshape(3, 3)), -axis)[1][1]
    # Each scan is matched to the same surfels, so even a faint hold on them stops a steady error.
    unseen = 1 / (1 + weak * (SPACING / 2) ** 2) ** 2
    size = unseen * (steady + unaided * math.sqrt(prior))
    return (-size * math.sin(axis), size * math.cos(axis), 0.0), unseen
