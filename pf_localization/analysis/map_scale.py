"""Whether the map is drawn to scale: distances on it, against those that the lidar measured."""

import math
from collections.abc import Iterator

import numpy as np

from pf_localization.analysis.findings import WARNING, Finding, Occurrence
from pf_localization.localizer.estimate import Estimate, State

SPACING = 1.0  # m between the places of a stretch
MIN_PLACES, MAX_PLACES = 5, 40  # in a stretch: the lidar's own path bends little over the longest
PLACES_PER_VIEW = 5  # those that see the same walls share their error
MIN_VIEWS = 5
TOLERANCE = 0.01
SURE = 3.0  # standard errors


class MapScale:
    """Fits the lidar's own path to the path on the map, by least squares.

    Each stretch has its own shift and turn, and all share one scale. Places are x + iy.
    """

    def __init__(self) -> None:
        self._stretch: list[tuple[complex, complex]] = []  # in the local frame, and on the map
        self._run = self._places = 0
        self._sums = np.zeros(3)  # of local², |local* · mapped| and mapped², about their means

    def add(self, estimate: Estimate, is_steady: bool) -> None:
        """Take a scan's estimate, and whether it passed without an incident."""
        pose, motion = estimate.pose, estimate.scan_motion
        is_sure = is_steady and estimate.state is State.TRACKING and not estimate.off_map
        if not (is_sure and pose and motion):
            self._end_stretch()
            return
        if motion.run != self._run or len(self._stretch) == MAX_PLACES:
            self._end_stretch()
        self._run, local = motion.run, complex(*motion.pose[:2])
        if not self._stretch or abs(local - self._stretch[-1][0]) > SPACING:
            self._stretch.append((local, complex(*pose[:2])))

    def _end_stretch(self) -> None:
        if len(self._stretch) >= MIN_PLACES:
            local, mapped = (np.array(self._stretch) - np.mean(self._stretch, axis=0)).T
            pairs = (local, local), (local, mapped), (mapped, mapped)
            self._sums += [abs(np.vdot(*pair)) for pair in pairs]
            self._places += len(self._stretch)
        self._stretch.clear()

    def findings(self, whole_run: Occurrence) -> Iterator[Finding]:
        self._end_stretch()
        if (views := self._places / PLACES_PER_VIEW) < MIN_VIEWS:
            return
        local, product, mapped = self._sums.tolist()
        excess = product / local - 1
        variance = max(mapped - product**2 / local, 0.0) / (2 * views * local)  # x and y: 2
        if abs(excess) > max(TOLERANCE, SURE * math.sqrt(variance)):
            yield Finding(
                "map_scale",
                WARNING,
                f"The map is about {abs(excess):.1%} too {'large' if excess > 0 else 'small'}",
                f"Over {self._places * SPACING:.0f} m, distances on the map and by the lidar"
                " differed by this much. The map was probably drawn at another scale.",
                f"Measure a long wall to confirm it, then divide the resolution in the map's YAML"
                f" file by {1 + excess:.3f}. Goals on the map move with it.",
                [whole_run],
            )
