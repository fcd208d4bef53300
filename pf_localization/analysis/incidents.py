"""Noticing, scan by scan, the stretches and moments in which something went wrong."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from pf_localization.analysis.findings import Occurrence
from pf_localization.geometry.se2 import IDENTITY, Pose, between
from pf_localization.inputs.pipeline import Result
from pf_localization.localizer.estimate import Estimate, State
from pf_localization.models.motion.lidar_odometry import ScanMotion

MAX_OF_A_KIND = 20
JUMP_DISTANCE, JUMP_ANGLE = 0.4, 0.35  # m and rad beyond what odometry explains, in one scan
JUMP_SHARE_OF_STEP = 0.5  # long steps may be off by this share as well
MIN_PAUSE = 1.0  # s without a scan
POOR_FIT, GOOD_FIT = 0.4, 0.55  # a poor stretch lasts until the fit is good
MAX_ERROR = 0.3  # m from the reference
FLICKER = 1.0  # s; a condition that comes back this soon never ended
MIN_SECONDS = {"poor_fit": 2.0, "off_map": 1.0}  # shorter stretches are not kept


class Tracked(NamedTuple):
    """The base at one tracked scan."""

    time: float
    pose: Pose
    odometry: Pose | None
    map_id: int
    motion: ScanMotion | None

    def is_joined_to(self, other: "Tracked") -> bool:
        """Whether each scan between the two fitted those before it."""
        return (self.motion and self.motion.run) == (other.motion and other.motion.run)


@dataclass(eq=False)
class Incident:
    """Something that happened from `start` to `end`, in s after the bag's start."""

    kind: str  # lost, searching, off_map, slip, poor_fit, reference, jump or pause
    start: float
    end: float
    before: Tracked | None  # the last tracked scan before it
    after: Tracked | None = None  # the one that ended it
    scans: int = 0
    fit_sum: float = 0.0
    largest_error: float = 0.0  # m
    best_weight_sum: float = 0.0  # without a pose: of the best candidate
    other_weight_sum: float = 0.0  # and of all the others together
    rivals: tuple[Pose, ...] = ()  # the best two, when there last were two
    off_map: bool = False  # whether it began off the map

    @property
    def seconds(self) -> float:
        return self.end - self.start

    @property
    def mean_fit(self) -> float:
        """Without a pose, it is the best candidate's."""
        return self.fit_sum / max(self.scans, 1)

    @property
    def size(self) -> float:
        """Ranks the incidents of a kind. A pose that never came back is the worst."""
        if self.kind in ("jump", "slip"):
            return math.hypot(*(self.beyond_odometry or (0.0, 0.0))[:2])
        if self.kind == "reference":
            return self.largest_error
        return self.seconds if self.after or self.kind not in ("lost", "searching") else math.inf

    @property
    def beyond_odometry(self) -> Pose | None:
        """Where the robot was afterwards, seen from where odometry alone would have put it."""
        before, after = self.before, self.after
        if not (before and after and before.map_id == after.map_id):
            return None
        return between(_step(before, after), between(before.pose, after.pose))

    @property
    def blind_seconds(self) -> float:
        """For how long no scan could be used just before it; 0 for the usual gap between two."""
        gap = self.start - self.before.time if self.before else 0.0
        return gap if gap > MIN_PAUSE else 0.0

    @property
    def occurrence(self) -> Occurrence:
        known = self.before or self.after
        return Occurrence.at(self.start, self.end, known and known.pose)


class Incidents:
    """Keeps the largest incidents of each kind, and counts them all."""

    def __init__(self) -> None:
        self.largest: defaultdict[str, list[Incident]] = defaultdict(list)
        self.counts: Counter[str] = Counter()
        self.last_tracked: Tracked | None = None
        self._untracked: Incident | None = None
        self._open: dict[str, Incident] = {}  # the stretches within tracking that are going on
        self._last_time: float | None = None
        self._changed: list[Incident] = []

    def add(self, time: float, map_id: int, result: Result, error: float | None) -> list[Incident]:
        """Take a scan's result and error. Returns the incidents that begin or end with it."""
        self._changed = []
        if self._last_time is not None and time - self._last_time > MIN_PAUSE:
            self._close(Incident("pause", self._last_time, time, self.last_tracked))
        self._last_time, estimate = time, result.estimate
        if estimate.state is State.TRACKING and estimate.pose:
            now = Tracked(time, estimate.pose, result.odometry, map_id, estimate.scan_motion)
            self._add_tracked(time, estimate, now, error or 0.0)
        elif estimate.state is not State.WAITING:
            self._add_untracked(time, estimate)
        return self._changed

    def finish(self) -> None:
        """End the stretches that are going on, and put the largest of each kind first."""
        for incident in filter(None, (self._untracked, *self._open.values())):
            self._close(incident)
        self._untracked, self._open = None, {}
        for kept in self.largest.values():
            kept.sort(key=lambda incident: -incident.size)

    def _add_untracked(self, time: float, estimate: Estimate) -> None:
        for kind in [kind for kind, each in self._open.items() if time - each.end > FLICKER]:
            self._close(self._open.pop(kind))
        incident = self._untracked = self._untracked or self._begin(estimate.state.value, time)
        _extend(incident, time, estimate)
        incident.off_map |= incident.scans == 1 and estimate.off_map
        incident.best_weight_sum += sum(estimate.candidate_weights[:1])
        incident.other_weight_sum += sum(estimate.candidate_weights[1:])
        if len(estimate.candidates) > 1:
            incident.rivals = estimate.candidates[:2]

    def _add_tracked(self, time: float, estimate: Estimate, now: Tracked, error: float) -> None:
        off_map, slipping = estimate.off_map, estimate.slipping
        if self._untracked:
            self._untracked.end, self._untracked.after = time, now
            self._close(self._untracked)
            self._untracked = None
        elif self.last_tracked and not slipping and _is_jump(self.last_tracked, now):
            self._close(Incident("jump", time, time, self.last_tracked, now))
        needed = GOOD_FIT if "poor_fit" in self._open else POOR_FIT
        poor = estimate.fit is not None and estimate.fit < needed and not off_map
        conditions = {
            "off_map": off_map,
            "slip": slipping,
            "poor_fit": poor,
            "reference": error > MAX_ERROR,
        }
        for kind, holds in conditions.items():
            incident = self._open.get(kind)
            if incident and not holds:
                incident.after = incident.after or now
            if incident and incident.after and time - incident.end > FLICKER:
                self._close(self._open.pop(kind))
                incident = None
            if holds:
                incident = self._open[kind] = incident or self._begin(kind, time)
                incident.after = None
                incident.largest_error = max(incident.largest_error, error)
                _extend(incident, time, estimate)
        self.last_tracked = now

    def _begin(self, kind: str, time: float) -> Incident:
        self._changed.append(incident := Incident(kind, time, time, self.last_tracked))
        return incident

    def _close(self, incident: Incident) -> None:
        if incident.seconds < MIN_SECONDS.get(incident.kind, 0.0):
            return
        self._changed.append(incident)
        self.counts[incident.kind] += 1
        kept = self.largest[incident.kind]
        kept.append(incident)
        if len(kept) > MAX_OF_A_KIND:
            kept.remove(min(kept, key=lambda each: each.size))


def _extend(incident: Incident, time: float, estimate: Estimate) -> None:
    incident.end = time
    incident.scans += 1
    incident.fit_sum += estimate.fit or 0.0


def _step(before: Tracked, after: Tracked) -> Pose:
    """The motion by odometry or, without any, by the scans as far as they show it."""
    if before.odometry and after.odometry:
        return between(before.odometry, after.odometry)
    if before.motion and after.motion and before.is_joined_to(after):
        return between(before.motion.pose, after.motion.pose)
    return IDENTITY


def _is_jump(before: Tracked, after: Tracked) -> bool:
    if before.map_id != after.map_id:
        return False
    step = _step(before, after)
    x, y, turn = between(step, between(before.pose, after.pose))
    too_far = math.hypot(x, y) > JUMP_DISTANCE + JUMP_SHARE_OF_STEP * math.hypot(*step[:2])
    return too_far or abs(turn) > JUMP_ANGLE + JUMP_SHARE_OF_STEP * abs(step[2])
