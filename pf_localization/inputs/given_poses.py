"""Poses that users and programs give: when each one applies, and when it is a mere repeat."""

from dataclasses import dataclass, replace

from pf_localization.geometry.se2 import FloatArray, Pose, between, compose
from pf_localization.inputs.odometry_track import OdometryTrack
from pf_localization.localizer.localizer import Localizer, checked_pose

LIFT_WINDOW = 5.0  # s; a pose this near to a change of map is meant for the new map
REPEAT_WINDOW = 3.0  # s; the same pose again within this time is a program's retry


@dataclass(frozen=True, eq=False)
class _Given:
    pose: Pose
    covariance: FloatArray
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
        given = _Given(*checked_pose(pose, covariance), arrival, time)
        last, self._latest = self._latest, given
        if not (last and last.pose == given.pose and abs(arrival - last.arrival) < REPEAT_WINDOW):
            self._pending = given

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
        given, self._pending = self._pending, None
        if not self._started:
            self._started, self._first = True, given
        if given:
            pose = given.pose
            if given.time is not None and track.times[0] <= given.time <= track.times[-1]:
                pose = compose(pose, between(track.at(given.time), odometry))
            with_map = abs(given.arrival - map_changed_at) <= LIFT_WINDOW
            # The exact origin is what programs send when they know nothing.
            doubtful = given.pose == (0.0, 0.0, 0.0)
            localizer.set_pose(pose, given.covariance, trusted=with_map, doubtful=doubtful)
