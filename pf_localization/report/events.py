"""Noticing, scan by scan, what a thinned record of the run would miss."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from pf_localization.geometry.se2 import Pose, between
from pf_localization.inputs.pipeline import Result
from pf_localization.localizer.estimate import State
from pf_localization.report.thinned import Thinned

MAX_EVENTS_OF_A_KIND = 8
JUMP_DISTANCE, JUMP_ANGLE = 0.4, 0.35  # m and rad beyond what odometry explains, in one scan
JUMP_SHARE_OF_STEP = 0.5  # long steps may be off by this share as well
LEG_DISTANCE, LEG_ANGLE = 1.0, 0.8  # m or rad of motion over which odometry is checked
MIN_GAP = 1.0  # s without a scan
POOR_FIT, GOOD_FIT, MIN_POOR_SECONDS = 0.4, 0.55, 2.0  # a poor stretch lasts until the fit is good


@dataclass
class Event:
    """Something that happened from `start` to `end` (s), near `pose`."""

    start: float
    end: float
    pose: Pose | None
    size: float = 0.0  # ranks events of a kind: m of a jump, else s
    turn: float = 0.0  # rad, of a jump
    resumed: Pose | None = None  # where tracking began again


class Leg(NamedTuple):
    """A short stretch of tracked motion, as the scans and as odometry have it."""

    time: float
    pose: Pose
    by_scans: Pose
    by_odometry: Pose


class _Fix(NamedTuple):
    pose: Pose
    odometry: Pose
    map_id: int


class Events:
    """Keeps the largest events of each kind: lost, searching, poor fit, jump and gap."""

    def __init__(self) -> None:
        self.largest: defaultdict[str, list[Event]] = defaultdict(list)
        self.counts: Counter[str] = Counter()
        self.first_drops: dict[str, Event] = {}  # by cause, spanning all of that cause
        self.legs = Thinned[Leg](4_000)
        self._untracked: tuple[str, Event] | None = None  # the stretches that are still going on
        self._poor: Event | None = None
        self._last_time: float | None = None
        self._last_pose: Pose | None = None
        self._previous: _Fix | None = None
        self._leg_start: _Fix | None = None

    def add(self, time: float, map_id: int, result: Result) -> None:
        here = Event(time, time, self._last_pose)
        if self._last_time is not None and time - self._last_time > MIN_GAP:
            self._keep("gap", Event(self._last_time, time, self._last_pose))
        self._last_time = time
        state, pose = result.estimate.state, result.estimate.pose
        if result.dropped:
            self.first_drops.setdefault(result.dropped, here).end = time
        elif state is State.TRACKING and pose and result.odometry:
            if self._untracked:
                self._untracked[1].end, self._untracked[1].resumed = time, pose
                self.finish()
            self._watch_fit(here, result.estimate.fit)
            self._track(time, _Fix(pose, result.odometry, map_id))
        else:
            self._untracked = self._untracked or (state.value, here)
            self._untracked[1].end = time
            self._previous = self._leg_start = None

    def finish(self) -> None:
        """End the stretches that are going on."""
        if self._poor and self._poor.end - self._poor.start >= MIN_POOR_SECONDS:
            self._keep("poor fit", self._poor)
        if self._untracked:
            self._keep(*self._untracked)
        self._untracked = self._poor = None

    def _watch_fit(self, here: Event, fit: float | None) -> None:
        if fit is not None and fit < (GOOD_FIT if self._poor else POOR_FIT):
            self._poor = self._poor or here
            self._poor.end = here.end
        elif self._poor:
            self.finish()

    def _track(self, time: float, fix: _Fix) -> None:
        previous, self._previous, self._last_pose = self._previous, fix, fix.pose
        if previous is None or self._leg_start is None or previous.map_id != fix.map_id:
            self._leg_start = fix
            return
        step = between(previous.odometry, fix.odometry)
        x, y, turn = between(step, between(previous.pose, fix.pose))
        if math.hypot(x, y) > JUMP_DISTANCE + JUMP_SHARE_OF_STEP * math.hypot(
            step[0], step[1]
        ) or abs(turn) > JUMP_ANGLE + JUMP_SHARE_OF_STEP * abs(step[2]):
            self._keep("jump", Event(time, time, fix.pose, math.hypot(x, y), turn))
            self._leg_start = fix
            return
        moved = between(self._leg_start.pose, fix.pose)
        if math.hypot(moved[0], moved[1]) > LEG_DISTANCE or abs(moved[2]) > LEG_ANGLE:
            claimed = between(self._leg_start.odometry, fix.odometry)
            self.legs.add(Leg(time, fix.pose, moved, claimed))
            self._leg_start = fix

    def _keep(self, kind: str, event: Event) -> None:
        self.counts[kind] += 1
        kept = self.largest[kind]
        event.size = event.size or event.end - event.start
        kept.append(event)
        if len(kept) > MAX_EVENTS_OF_A_KIND:
            still_lost = kind in ("lost", "searching") and not event.resumed  # always worth telling
            kept.remove(min(kept[:-1] if still_lost else kept, key=lambda item: item.size))
