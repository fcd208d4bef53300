"""Putting a doubtful pose against a search of the whole map. Scores are those of `Fit`."""

import math
from dataclasses import dataclass

from pf_localization.geometry.se2 import Pose, is_near
from pf_localization.localizer.health import SOME_THROUGH, Health, Origin
from pf_localization.localizer.places import Place
from pf_localization.maps.distance_field import DistanceField
from pf_localization.models.fit import Fit, measure_fit, without_unmapped
from pf_localization.models.scan import Scan

SAME_POSE = (0.2, 0.1)  # m, rad
SLIP = (1.0, 0.3)  # m, rad; a better place this near is a correction, not a jump
TIE = 0.03

# How far a rival must lead. An outdated map can make a wrong place fit somewhat better for a
# while, so a pose with a history is hard to unseat, unless its fit has dropped suddenly.
OVER_PLACEHOLDER, OVER_CONTRADICTED, OVER_GIVEN = 0.05, 0.1, 0.22
OVER_SURPRISED, OVER_TRACKED = 0.06, 0.4
PERFECT = 0.96  # the score that the rival of an unproven pose needs
STEADY = 0.8  # a score below this jumps about by itself, so its drops say less
PLAUSIBLE = 0.6  # the score that the rival of a surprised pose needs
CONVINCING = 0.85  # the score that the rival of a tracked pose needs,
HOPELESS = (0.3, 0.2)  # unless the pose scores under this, with over this contradiction


@dataclass(frozen=True, eq=False)
class Check:
    """The pose and its fit at the scan that is being searched for."""

    pose: Pose
    fit: Fit
    confirmed: bool  # whether the pose has been published
    step: Pose  # of odometry since the scan before

    @classmethod
    def of(
        cls,
        field: DistanceField,
        pose: Pose,
        scan: Scan,
        health: Health,
        confirmed: bool,
        step: Pose,
    ) -> "Check":
        if confirmed and health.expected_score is None:
            scan = without_unmapped(field, pose, scan)  # it may have driven to the map's edge
        return cls(pose, measure_fit(field, pose, scan), confirmed, step)

    def rivals(self, places: list[Place]) -> list[Place]:
        return [place for place in places if not is_near(place.pose, self.pose, *SAME_POSE)]

    def is_outmatched(self, rivals: list[Place], health: Health) -> bool:
        if not rivals:
            return False
        best, own = rivals[0].total, self.fit.score
        if not self.confirmed:
            if health.origin is Origin.PLACEHOLDER:
                return best - own > OVER_PLACEHOLDER
            # Short beams are no contradiction, so alone they must make a large difference.
            if self.fit.through > rivals[0].fits[-1].through + SOME_THROUGH:
                return best - own > OVER_CONTRADICTED
            return best - own > OVER_GIVEN
        if (before := health.expected_score) is not None:
            # After a kidnap, some place fits about as well as this one used to.
            # Short beams alone may be people stepping in, so then it must be just as well.
            shortfall = max(before - best, 0.0) * (0.5 if self.fit.through > SOME_THROUGH else 3.0)
            unsteadiness = max(STEADY - before, 0.0)
            return best > PLAUSIBLE and best - own > OVER_SURPRISED + shortfall + unsteadiness
        if not health.proven and best > PERFECT and best - own > OVER_CONTRADICTED:
            return self.fit.through > SOME_THROUGH or self.has_slipped(rivals)
        hopeless = own < HOPELESS[0] and self.fit.contradiction > HOPELESS[1]
        return best - own > OVER_TRACKED and (best > CONVINCING or hopeless)

    def is_unrivalled(self, rivals: list[Place]) -> bool:
        return not rivals or rivals[0].total < self.fit.score - TIE

    def is_bettered(self, rivals: list[Place]) -> bool:
        return bool(rivals) and rivals[0].total > self.fit.score + TIE

    def has_slipped(self, rivals: list[Place]) -> bool:
        """Whether the one best place is within what odometry may have missed."""
        if not (self.confirmed and rivals) or rivals[0].total < PLAUSIBLE:
            return False
        best, distance = rivals[0], math.hypot(*self.step[:2])
        reach = (SLIP[0] + 2 * distance, SLIP[1] + (distance + abs(self.step[2])) / 3)
        alone = all(other.total < best.total - TIE for other in rivals[1:])
        return alone and best.total > self.fit.score + TIE and is_near(best.pose, self.pose, *reach)
