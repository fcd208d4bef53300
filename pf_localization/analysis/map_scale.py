"""Whether the map is drawn to scale: distances on it, against those that the lidar measured."""

import math
from collections.abc import Iterator

from pf_localization.analysis.findings import WARNING, Finding, Occurrence
from pf_localization.geometry.se2 import Pose
from pf_localization.localizer.estimate import Estimate, State

LEG, MIN_LEGS = 5.0, 5  # m in a straight line; the pose's own error is small beside it
TOLERANCE = 0.01
SURE = 3.0  # standard errors


class MapScale:
    def __init__(self) -> None:
        self._start: tuple[Pose, Pose, int] | None = None  # on the map; in the local frame; its run
        self._legs, self._sum, self._squares = 0, 0.0, 0.0  # of each leg's relative excess

    def add(self, estimate: Estimate, is_steady: bool) -> None:
        """Take a scan's estimate, and whether it passed without an incident."""
        pose, motion = estimate.pose, estimate.scan_motion
        is_sure = is_steady and estimate.state is State.TRACKING and not estimate.off_map
        if not (is_sure and pose and motion):
            self._start = None
            return
        if self._start and self._start[2] == motion.run:
            measured = math.dist(self._start[1][:2], motion.pose[:2])
            if measured < LEG:
                return
            excess = math.dist(self._start[0][:2], pose[:2]) / measured - 1
            self._legs += 1
            self._sum += excess
            self._squares += excess**2
        self._start = pose, motion.pose, motion.run

    def findings(self, whole_run: Occurrence) -> Iterator[Finding]:
        if self._legs < MIN_LEGS:
            return
        excess = self._sum / self._legs
        variance = max(self._squares / self._legs - excess**2, 0.0) / (self._legs - 1)
        if abs(excess) > max(TOLERANCE, SURE * math.sqrt(variance)):
            yield Finding(
                "map_scale",
                WARNING,
                f"The map is about {abs(excess):.1%} too {'large' if excess > 0 else 'small'}",
                f"Over {self._legs * LEG:.0f} m, distances on the map and by the lidar differed by"
                " this much. The map was probably drawn or scanned at another scale.",
                f"Measure a long wall to confirm it, then divide the resolution in the map's YAML"
                f" file by {1 + excess:.3f}. Goals on the map move with it.",
                [whole_run],
            )
