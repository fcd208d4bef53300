"""Poses that users and programs give: when each one applies, and when it is a mere repeat."""

from dataclasses import dataclass, replace

from pf_localization.geometry.se2 import FloatArray, Pose, between, compose
from pf_localization.inputs.odometry.track import OdometryTrack
from pf_localization.localizer.given_pose import GivenPose
from pf_localization.localizer.health import Origin
from pf_localization.localizer.localizer import Localizer

LIFT_WINDOW = 5.0  # s; a pose this near to a change of map is meant for the new map
REPEAT_WINDOW = 3.0  # s; the same pose again within this time is a program's retry


@dataclass(frozen=True, eq=False)
class _Given:
    given: GivenPose
    arrival: float
    time: float | None  # on the odometry's clock; None: at the next scan


class GivenPoses:
    def __init__(self) -> None:
        self._pending: _Given | None = None
        self._latest: _Given | None = None
        self._first: _Given | None = None  # given before the first scan was used
        self._started = False

    def add(
        self,
        pose: Pose,
        covariance: FloatArray | None,
        arrival: float,
        stamp: float | None,
        track: OdometryTrack,
    ) -> None:
        """Remember a pose until a scan can check it. It holds at `stamp` if odometry covers it."""
        time = track.times[-1] if track.times else None
        if stamp and time is not None and track.times[0] <= stamp <= time:
            time = stamp
        new = _Given(GivenPose.checked(pose, covariance), arrival, time)
        last, self._latest = self._latest, new
        same = last and last.given.pose == new.given.pose
        if not (last and same and abs(arrival - last.arrival) < REPEAT_WINDOW):
            self._pending = new

    def clear(self) -> None:
        self._pending = self._latest = None

    def map_changed(self, arrival: float) -> None:
        """Try a recent pose again, as it may have come ahead of its map."""
        if self._latest and abs(self._latest.arrival - arrival) <= LIFT_WINDOW:
            self._pending = self._latest

    def start_over(self) -> None:
        self._pending = self._first and replace(self._first, time=None)

    def apply(
        self, localizer: Localizer, track: OdometryTrack, odometry: Pose, map_changed_at: float
    ) -> None:
        """Hand over a waiting pose, carried to the scan that was taken at `odometry`."""
        pending, self._pending = self._pending, None
        if not self._started:
            self._started, self._first = True, pending
        if pending is None:
            return
        given, time = pending.given, pending.time
        if time is not None and track.times[0] <= time <= track.times[-1]:
            given = replace(given, pose=compose(given.pose, between(track.at(time), odometry)))
        if abs(pending.arrival - map_changed_at) <= LIFT_WINDOW:
            given = replace(given, origin=Origin.LIFT)
        localizer.offer(given)
