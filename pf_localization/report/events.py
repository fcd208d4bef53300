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


@dataclass
class Event:
    """Something that happened from `start` to `end` (s), near `pose`."""

    start: float
    end: float
    pose: Pose | None
    map_id: int
    size: float = 0.0  # ranks events of a kind: m of a jump, s of a gap, else the scan count
    turn: float = 0.0  # rad, of a jump
    resumed: Pose | None = None  # where tracking began again


class Leg(NamedTuple):
    """A short stretch of tracked motion, as the scans and as odometry have it."""

    time: float
    map_id: int
    pose: Pose
    by_scans: Pose
    by_odometry: Pose


class _Fix(NamedTuple):
    pose: Pose
    odometry: Pose
    map_id: int


class Events:
    """Keeps the largest events of each kind: lost, searching, jump and gap."""

    def __init__(self) -> None:
        self.largest: defaultdict[str, list[Event]] = defaultdict(list)
        self.counts: Counter[str] = Counter()
        self.first_drops: dict[str, Event] = {}  # by cause, spanning all of that cause
        self.legs = Thinned[Leg](4_000)
        self.untracked: tuple[str, Event] | None = None  # the stretch that is still going on
        self._last_time: float | None = None
        self._last_pose: Pose | None = None
        self._previous: _Fix | None = None
        self._leg_start: _Fix | None = None

    def add(self, time: float, map_id: int, result: Result) -> None:
        here = Event(time, time, self._last_pose, map_id)
        if self._last_time is not None and (gap := time - self._last_time) > MIN_GAP:
            self._keep("gap", Event(self._last_time, time, self._last_pose, map_id, gap))
        self._last_time = time
        state, pose = result.estimate.state, result.estimate.pose
        if result.dropped:
            self.first_drops.setdefault(result.dropped, here).end = time
        elif state is State.TRACKING and pose and result.odometry:
            if self.untracked:
                self.untracked[1].end, self.untracked[1].resumed = time, pose
                self._keep(*self.untracked)
                self.untracked = None
            self._track(time, _Fix(pose, result.odometry, map_id))
        else:
            self.untracked = self.untracked or (state.value, here)
            self.untracked[1].end = time
            self.untracked[1].size += 1
            self._previous = self._leg_start = None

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
            self._keep("jump", Event(time, time, fix.pose, fix.map_id, math.hypot(x, y), turn))
            self._leg_start = fix
            return
        moved = between(self._leg_start.pose, fix.pose)
        if math.hypot(moved[0], moved[1]) > LEG_DISTANCE or abs(moved[2]) > LEG_ANGLE:
            claimed = between(self._leg_start.odometry, fix.odometry)
            self.legs.add(Leg(time, fix.map_id, fix.pose, moved, claimed))
            self._leg_start = fix

    def _keep(self, kind: str, event: Event) -> None:
        self.counts[kind] += 1
        kept = self.largest[kind]
        kept.append(event)
        if len(kept) > MAX_EVENTS_OF_A_KIND:
            kept.remove(min(kept, key=lambda item: item.size))
