"""Returns that travel with the robot: the floor under a tilted lidar, a mast, a trolley.

Such a return keeps its range although the robot has moved, and a beam from the other pose passes
through it. A corridor's walls keep their ranges too, but no beam passes through them. All of a
stuck robot's returns would qualify, so the rest of the scan must bear out the motion first.
In a bare corridor nothing can. There the map decides: a line that it does not show is the floor.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pf_localization.geometry.se2 import FloatArray, Pose, between, compose, is_near
from pf_localization.geometry.se2_kernels import TAU, cos_sin
from pf_localization.inputs.lidar.floor import BAND, LEAST_RETURNS, Floor, floor_through
from pf_localization.kernels import helper, kernel
from pf_localization.models.timed_scan import TimedScan

BEARINGS = 360
STEP = (0.25, 0.2)  # m or rad of motion between two views that are compared
SAME_RANGE = (0.07, 0.02)  # m, plus this share of the range
MIN_WITNESSES = 3  # bearings whose ranges changed just as the motion says
SURE, LASTING = 3, 8  # comparisons after which a return is dropped, and the floor is reported
FIXED = 20  # and after which anything else is: people keep pace for a few metres
NOTABLE = 10  # bearings
REST = 1.0  # s without a look, once the motion is borne out and nothing travels along

_UNSEEN, _ON_SURFACE, _SEEN_THROUGH = range(3)
_ANGLES = ((np.arange(BEARINGS) + 0.25) / BEARINGS - 0.5) * TAU
_RAYS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_NO_FLOOR = (0.0, 0.0)

# Whether the map has walls at (N, 2) points of the base frame. It says yes if it cannot tell.
IsMapped = Callable[[FloatArray], bool]


class _View(NamedTuple):
    pose: Pose  # of the lidar, by odometry
    ranges: FloatArray  # by bearing
    is_mapped: IsMapped


class Attachments:
    """What one lidar sees of them: a range for each bearing, and the floor."""

    def __init__(self) -> None:
        self._ranges = np.zeros(BEARINGS)
        self._counts = np.zeros(BEARINGS, np.int64)
        self._surest = 0  # of the counts
        self._floor: Floor | None = None
        self._floor_count = 0
        self._view: _View | None = None
        self._clear_at = -math.inf  # s

    @classmethod
    def warm_up(cls, scan: TimedScan) -> None:
        """Run each kernel once."""
        attachments = cls()
        for x in (0.0, 1.0):
            attachments.learn(scan, (x, 0.0, 0.0), lambda _: True)
        attachments._surest = SURE
        attachments.removed_from(scan)

    @property
    def lasting_floor(self) -> Floor | None:
        """Once it has been there for some metres."""
        return self._floor if self._floor_count >= LASTING else None

    @property
    def lasting_share(self) -> float:
        """Of the full circle, that has travelled along for some metres; 0 if it is negligible."""
        count = np.count_nonzero(self._counts >= FIXED) if self._surest >= FIXED else 0
        return count / BEARINGS if count >= NOTABLE else 0.0

    def is_resting(self, time: float) -> bool:
        """Whether `learn` need not be given a scan from this time."""
        return 0 <= time - self._clear_at < REST

    def learn(self, scan: TimedScan, odometry: Pose, is_mapped: IsMapped) -> bool:
        """Compare the scan with an earlier one. True if there is something lasting to tell."""
        pose, last = compose(odometry, (*scan.lidar, 0.0)), self._view
        if last and is_near(last.pose, pose, *STEP):
            return False
        self._view = view = _View(pose, _profile(scan.returns, scan.lidar), is_mapped)
        if last is None:
            return False
        was_lasting = max(self._surest, self._floor_count) >= LASTING
        steps = (between(last.pose, pose), between(pose, last.pose))
        travelled, count, witnessed = _compare(last.ranges, view.ranges, _RAYS, *steps)
        self._surest = _tally(view.ranges, travelled, witnessed, self._ranges, self._counts)
        if witnessed and count < MIN_WITNESSES and self._surest < SURE and not self._floor:
            self._view, self._clear_at = None, scan.start
        if self._floor or count >= LEAST_RETURNS:
            ends = _RAYS * view.ranges[:, None]
            floor = floor_through(ends[travelled])
            if floor and not (witnessed or self._floor):
                on_it = floor.touches(ends) & travelled
                alone = on_it.sum() > count - MIN_WITNESSES
                then = _RAYS[on_it] * last.ranges[on_it, None] + scan.lidar
                floor = floor if alone and not last.is_mapped(then) else None
            self._follow_floor(floor if witnessed or not self._floor else None, ends)
        return was_lasting or max(self._surest, self._floor_count) >= LASTING

    def removed_from(self, scan: TimedScan) -> TimedScan:
        if self._surest < SURE and not self._floor:
            return scan
        floor = tuple(self._floor or _NO_FLOOR)
        kept = _others(scan.returns, scan.lidar, self._ranges, self._counts, floor)
        return replace(scan, returns=kept)

    def _follow_floor(self, seen: Floor | None, ends: FloatArray) -> None:
        known = self._floor
        if known and known.is_passed_by(ends):
            known, self._floor_count = None, 0
        if seen and not seen.is_passed_by(ends):
            share = 1 / min(self._floor_count + 1, LASTING)
            x, y = known or seen
            known = Floor(x + share * (seen.x - x), y + share * (seen.y - y))
        if known and known.touches(ends).sum() >= LEAST_RETURNS:
            self._floor_count += 1
        self._floor = known


@helper
def _atan2(y: float, x: float) -> float:
    """To 1e-3 rad, and several times as fast as libm's."""
    slope = min(abs(x), abs(y)) / (max(abs(x), abs(y)) + 1e-12)
    angle = slope * (0.995354 + slope * slope * (0.079331 * slope * slope - 0.288679))
    angle = math.pi / 2 - angle if abs(y) > abs(x) else angle
    return math.copysign(math.pi - angle if x < 0 else angle, y)


@helper
def _bin(x: float, y: float) -> int:
    # Off centre, so that beams at whole degrees do not fall on the bins' edges.
    return int((_atan2(y, x) / TAU + 0.5) * BEARINGS + 0.25) % BEARINGS


@helper
def _tolerance(reach: float) -> float:
    return SAME_RANGE[0] + SAME_RANGE[1] * reach


@kernel
def _profile(returns: FloatArray, lidar: tuple[float, float]) -> FloatArray:
    """The farthest range at each bearing; 0 where there is none."""
    ranges = np.zeros(BEARINGS)
    for beam in range(len(returns)):
        x, y = returns[beam, 0] - lidar[0], returns[beam, 1] - lidar[1]
        bearing = _bin(x, y)
        ranges[bearing] = max(ranges[bearing], math.sqrt(x * x + y * y))
    return ranges


@helper
def _look_at(ranges: FloatArray, x: float, y: float) -> int:
    """What a profile shows at a point where another has a return."""
    distance, middle = math.sqrt(x * x + y * y), _bin(x, y)
    nearest, farthest = ranges[middle] or math.inf, ranges[middle]
    for side in range(-1, 2, 2):  # a wall may slant between the returns on either side
        seen = ranges[(middle + side) % BEARINGS] or ranges[(middle + 2 * side) % BEARINGS]
        nearest, farthest = min(nearest, seen), max(farthest, seen)
    if distance > farthest + _tolerance(distance):
        return _UNSEEN
    return _SEEN_THROUGH if distance < nearest - _tolerance(distance) else _ON_SURFACE


@kernel
def _compare(
    before: FloatArray, after: FloatArray, rays: FloatArray, forth: Pose, back: Pose
) -> tuple[NDArray[np.bool_], int, bool]:
    """The bearings whose returns travelled along, their count, and whether others bear it out."""
    travelled = np.zeros(BEARINGS, np.bool_)
    count = witnesses = objections = 0
    cos, sin = cos_sin(forth[2])
    for bearing in range(BEARINGS):
        old, new, x, y = before[bearing], after[bearing], rays[bearing, 0], rays[bearing, 1]
        if old == 0 or new == 0:
            continue
        then = _look_at(
            after, back[0] + old * (cos * x + sin * y), back[1] + old * (cos * y - sin * x)
        )
        now = _look_at(
            before, forth[0] + new * (cos * x - sin * y), forth[1] + new * (sin * x + cos * y)
        )
        passed = then == _SEEN_THROUGH or now == _SEEN_THROUGH
        if abs(new - old) <= _tolerance(new):
            travelled[bearing] = passed
            count += passed
        elif passed:
            objections += 1
        elif then == _ON_SURFACE and now == _ON_SURFACE:
            witnesses += _look_at(before, new * x, new * y) != _ON_SURFACE
    return travelled, count, witnesses >= max(MIN_WITNESSES, 2 * objections)


@kernel
def _tally(
    seen: FloatArray,
    travelled: NDArray[np.bool_],
    witnessed: bool,
    ranges: FloatArray,
    counts: NDArray[np.int64],
) -> int:
    """Count a comparison for or against each bearing's attachment. Returns the highest count."""
    highest = 0
    for bearing in range(BEARINGS):
        new, gap = seen[bearing], seen[bearing] - ranges[bearing]
        if gap > _tolerance(new):  # nothing is there to stop the beam
            counts[bearing] = max(counts[bearing] - SURE, 0)
        elsewhere = abs(gap) > _tolerance(new)
        # In front of one that is known, it is a person who keeps pace.
        if witnessed and travelled[bearing] and not (elsewhere and counts[bearing] >= SURE):
            counts[bearing] = 1 if elsewhere else min(counts[bearing] + 1, FIXED + 2 * SURE)
            ranges[bearing] += gap / counts[bearing]
        highest = max(highest, counts[bearing])
    return highest


@kernel
def _others(
    returns: FloatArray,
    lidar: tuple[float, float],
    ranges: FloatArray,
    counts: NDArray[np.int64],
    floor: tuple[float, ...],
) -> FloatArray:
    kept, count = np.empty_like(returns), 0
    for beam in range(len(returns)):
        x, y = returns[beam, 0] - lidar[0], returns[beam, 1] - lidar[1]
        reach, middle = math.sqrt(x * x + y * y), _bin(x, y)
        attached = BAND[0] < floor[0] * x + floor[1] * y < BAND[1]
        for neighbour in range(middle - 1, middle + 2):
            at = neighbour % BEARINGS
            attached |= counts[at] >= SURE and abs(reach - ranges[at]) <= _tolerance(reach)
        if not attached:
            for part in range(3):
                kept[count, part] = returns[beam, part]
            count += 1
    return kept[:count]
