"""The published pose: every scan matched to the map once more, with the hypothesis as the prior.

This uses the scan a second time, so it neither feeds the particles nor shrinks the covariance.
"""

import numpy as np

from pf_localization.geometry.se2 import FloatArray, Pose
from pf_localization.localizer.association import held_along, uncertain_axes
from pf_localization.localizer.hypothesis import Hypothesis
from pf_localization.localizer.particle_filter import Models
from pf_localization.localizer.priors import MAP_FLOOR
from pf_localization.models.scan import Scan

BEAMS, WIDTH, GAIN = 720, 0.65, 1.5  # the last two as shares of the particles' match
PRIOR_SLACK = np.diag([0.02**2, 0.02**2, 0.01**2])  # the cloud is only as exact as the cells
MAX_STRETCH = 0.004
STANDOFF_MEMORY = 100  # scans
STANDOFF_CELLS = (-1.0, 1.5)  # its bounds


class Refinement:
    def __init__(self) -> None:
        # By how many m beams end in front of the map's walls. It depends on the mapper and the
        # lidar: a drawn plan has half a cell, SLAM about none.
        self.standoff = 0.0
        self._stretch = 0.0  # and by what share of their length
        self._scans = 0.0  # that it was learned from

    def refined(
        self, models: Models, scan: Scan, pose: Pose, covariance: FloatArray, tracked: Hypothesis
    ) -> tuple[Pose, FloatArray]:
        cell = models.map.field.resolution
        axes = uncertain_axes(covariance)
        prior = (pose, held_along(covariance, axes) + PRIOR_SLACK * (1 + 10 * len(axes)))
        scan = scan.thinned(BEAMS).scaled(tracked.scale + self._stretch)
        match = models.matcher.match(scan, pose, *prior, WIDTH, self.standoff, GAIN)
        weight = match.support**2
        self._scans = min(self._scans + weight, STANDOFF_MEMORY)
        cells = (
            self.standoff + weight / (self._scans + 1) * (match.standoff - self.standoff)
        ) / cell
        self.standoff = min(max(cells, STANDOFF_CELLS[0]), STANDOFF_CELLS[1]) * cell
        stretch = self._stretch + weight / (self._scans + 1) * match.stretch
        self._stretch = min(max(stretch, -MAX_STRETCH), MAX_STRETCH)
        floor = (
            (MAP_FLOOR[0] * cell) ** 2
            + match.scatter**2
            + tracked.distortion.of_a_view(tracked.counts)
        )
        added = np.array(((floor, 0.0, 0.0), (0.0, floor, 0.0), (0.0, 0.0, MAP_FLOOR[1] ** 2)))
        return match.pose, covariance + added
