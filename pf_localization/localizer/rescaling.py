"""The scale of the map: a drawn plan is often a little too large or too small."""

import math

import numpy as np

from pf_localization.geometry.se2 import Pose
from pf_localization.localizer.candidates import Place
from pf_localization.localizer.particle_filter import Models
from pf_localization.models.motion.local_map import Things
from pf_localization.models.sensor.fit import Counts, count_things

CHANGES = (-0.02, -0.01, -0.004, 0.004, 0.01, 0.02)  # of the scale, that are tried
GAIN = (3.0, 0.1)  # things, and their share, by which more must then lie right on a wall
SPREAD = np.diag([0.2, 0.2, 0.02]) ** 2
REACH = 15.0  # m to the wall that holds the pose, which then moves by the scale's change of that
BEAMS = 150


def better_scale(
    models: Models, pose: Pose, counts: Counts, things: Things
) -> tuple[float, Place] | None:
    """A factor on the local map's size that makes it fit clearly better, and the pose with it."""
    few = things.thinned(BEAMS)

    def tried(factor: float) -> tuple[float, float, Place]:
        scan = few.scan.scaled(factor)
        start = models.matcher.match(scan, pose, pose, SPREAD, 2.5).pose
        match = models.matcher.match(scan, start, pose, SPREAD)
        found = count_things(models.map.field, match.pose, few._replace(scan=scan))
        # Moved things can be made to fit too, but only the right scale mends the near misses.
        stays = math.dist(match.pose[:2], pose[:2]) < REACH * abs(factor - 1)
        mended = (stays and found.rough < 0.7 * counts.rough) or factor == 1
        return (found.confirmed - found.rough) * mended, factor, Place(match.pose, match.covariance)

    exact, factor, place = max((tried(1 + change) for change in CHANGES), key=lambda t: t[0])
    so_far = max(tried(1.0)[0], counts.confirmed - counts.rough)
    return (factor, place) if exact > so_far + GAIN[0] + GAIN[1] * counts.confirmed else None
