"""Poses that come from outside: when each one applies, and when it is a mere repeat."""

from dataclasses import dataclass, replace

from pf_localization.geometry.se2 import Pose, between
from pf_localization.inputs.odometry.track import OdometryTrack
from pf_localization.localizer.localizer import Localizer
from pf_localization.localizer.outside_poses import OutsidePose, Source
from pf_localization.models.motion.increment import STILL

NEW_MAP_WINDOW = 5.0  # s; a pose this near to a change of map may be meant for the new map
REPEAT_WINDOW = 3.0  # s; the same pose again within this time is a program's retry


@dataclass(frozen=True, eq=False)
class _Timed:
    outside: OutsidePose
    arrival: float
    time: float | None  # on the odometry's clock; None: at the next scan


class GivenPoses:
    def __init__(self) -> None:
        self._pending: _Timed | None = None
        self._fix: _Timed | None = None
        self._latest: _Timed | None = None
        self._first: _Timed | None = None  # given before the first scan was used
        self._started = False

    def add(
        self, outside: OutsidePose, arrival: float, stamp: float | None, track: OdometryTrack
    ) -> None:
        """Remember a pose until a scan can check it. It holds at `stamp` if odometry covers it."""
        time = track.times[-1] if track.times else None
        if stamp and time is not None and track.times[0] <= stamp <= time:
            time = stamp
        new = _Timed(outside, arrival, time)
        if outside.source is Source.FIX:
            self._fix = new
            return
        last, self._latest = self._latest, new
        same = last and last.outside.pose == outside.pose
        if not (last and same and abs(arrival - last.arrival) < REPEAT_WINDOW):
            self._pending = new

    def clear(self) -> None:
        self._pending = self._latest = None

    def map_changed(self, arrival: float) -> None:
        """Try a recent pose again, as it may have come ahead of its map."""
        if self._latest and abs(self._latest.arrival - arrival) <= NEW_MAP_WINDOW:
            self._pending = self._latest

    def start_over(self) -> None:
        self._pending = self._first and replace(self._first, time=None)

    def apply(self, localizer: Localizer, track: OdometryTrack, odometry: Pose | None) -> None:
        """Hand over what waits, with the motion up to the scan that was taken at `odometry`."""
        if not self._started:
            self._started, self._first = True, self._pending
        for waiting in filter(None, (self._pending, self._fix)):
            outside, time = waiting.outside, waiting.time
            if odometry and time and track.times and track.times[0] <= time <= track.times[-1]:
                outside = outside.after(STILL._replace(step=between(track.at(time), odometry)))
            localizer.offer(outside)
        self._pending = self._fix = None
