"""Odometry's steady errors, from short legs of tracked motion."""

import math
import statistics
from collections.abc import Iterator
from typing import NamedTuple

from pf_localization.analysis.findings import WARNING, Finding, Occurrence
from pf_localization.analysis.incidents import Tracked
from pf_localization.analysis.thinned import Thinned
from pf_localization.geometry.se2 import Pose, between, wrap_angle

LEG_DISTANCE, LEG_ANGLE = 1.0, 0.8  # m or rad of motion over which odometry is checked
MIN_LEGS, MAX_LEGS = 5, 4_000
# Odometry that is off by more than this deserves calibrating.
SCALE_TOLERANCE, TURN_TOLERANCE, VEER_TOLERANCE = 0.03, 0.05, math.radians(1.0)  # -, -, rad/m


class _Leg(NamedTuple):
    by_scans: Pose
    by_odometry: Pose

    @property
    def length(self) -> float:
        """In m; negative in reverse."""
        return math.copysign(math.hypot(*self.by_scans[:2]), self.by_scans[0])

    @property
    def turn_error(self) -> float:
        return wrap_angle(self.by_odometry[2] - self.by_scans[2])


class OdometryErrors:
    def __init__(self) -> None:
        self._legs = Thinned[_Leg](MAX_LEGS)
        self._start: Tracked | None = None

    def add(self, now: Tracked | None) -> None:
        """Take a tracked scan, or None where the track is broken."""
        start = self._start
        if not (start and start.odometry and now and now.odometry):
            self._start = now
            return
        moved = between(start.pose, now.pose)
        if math.hypot(*moved[:2]) > LEG_DISTANCE or abs(moved[2]) > LEG_ANGLE:
            self._legs.add(_Leg(moved, between(start.odometry, now.odometry)))
            self._start = now

    def findings(self, whole_run: Occurrence) -> Iterator[Finding]:
        """Medians, so that slips do not count."""
        legs, median = self._legs.items, statistics.median
        straight = [leg for leg in legs if abs(leg.length) > 0.5 and abs(leg.by_scans[2]) < 0.3]
        turning = [leg for leg in legs if abs(leg.by_scans[2]) > 0.5]
        scale = veer = turn = 0.0
        if len(straight) >= MIN_LEGS:
            scale = median(math.hypot(*it.by_odometry[:2]) / abs(it.length) for it in straight) - 1
            veer = median(leg.turn_error / leg.length for leg in straight)
        if len(turning) >= MIN_LEGS:
            turn = median(
                (it.turn_error - veer * it.by_scans[0]) / it.by_scans[2] for it in turning
            )
        parts = []
        if abs(scale) > SCALE_TOLERANCE:
            parts.append(f"reads distances {abs(scale):.1%} too {'long' if scale > 0 else 'short'}")
        if abs(veer) > VEER_TOLERANCE:
            side = "left" if veer > 0 else "right"
            parts.append(f"veers {abs(math.degrees(veer)):.2f}° a metre to the {side}")
        if abs(turn) > TURN_TOLERANCE:
            parts.append(f"reads turns {abs(turn):.1%} too {'large' if turn > 0 else 'small'}")
        if parts:
            yield Finding(
                "odometry",
                WARNING,
                "Odometry disagrees with the scans",
                f"It {'; '.join(parts)}.",
                "Check the wheel radii and their separation in the base's driver.",
                [whole_run],
            )
