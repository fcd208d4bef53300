"""What is kept of a pose that the scans have contradicted."""

import math
from dataclasses import dataclass

from pf_localization.geometry.se2 import FloatArray, Pose, is_near
from pf_localization.localizer.finder import Hint
from pf_localization.localizer.places import PLACE_SPREAD, Surveyor, View

RESUME_WITHIN = 1.0  # m of travel
RESUME_NEAR = (0.25, 0.2)  # m, rad
RESUME_MARGIN, RESUME_SCORE = 0.06, 0.8  # it must score within this of before, and at least this


@dataclass(frozen=True, eq=False)
class Loss:
    last_good: Hint
    covariance: FloatArray
    time: float
    score_before: float

    def resumed(self, surveyor: Surveyor, view: View) -> Pose | None:
        """The same pose, if it soon fits as it used to: then the fault was in the scans."""
        travel = math.dist(self.last_good.odometry[:2], view.odometry[:2])
        if travel > RESUME_WITHIN or not view.scan.is_telling:
            return None
        carried = self.last_good.at(view.odometry)
        place = surveyor.best_near(carried, PLACE_SPREAD, view.scan)
        fits = place.total >= max(self.score_before - RESUME_MARGIN, RESUME_SCORE)
        return place.pose if fits and is_near(place.pose, carried, *RESUME_NEAR) else None
