"""Whether a match has found the right walls, where the pose is too uncertain to take it on trust.

Far along a corridor, one door that is shut can fit somewhere by chance, and scan after scan
would repeat that. So an uncertain axis is left to the robot's own motion, until the things of
the local map, each counted once, leave only one place on it.
"""

import math

import numpy as np

from pf_localization.geometry.matrices import principal_axes
from pf_localization.geometry.se2 import FloatArray, Pose, between
from pf_localization.localizer.candidates import Place, places_near
from pf_localization.localizer.evidence import lead_nearby, log_evidence
from pf_localization.localizer.particle_filter import Models
from pf_localization.localizer.priors import BENT, SETTLED
from pf_localization.maps.distance_field import DistanceField
from pf_localization.models.matching.local_search import BASIN
from pf_localization.models.matching.scan_matching import Match
from pf_localization.models.motion.local_map import PATCH, SAMPLE, Things
from pf_localization.models.scan import SPACING, Scan
from pf_localization.models.sensor.fit import count_things

NEARBY = np.diag([0.3, 0.3, 0.1]) ** 2
FAINT = 500.0  # 1/m²: the information of two beams
STEP, MAX_STEPS = 0.2, 30  # m between the places compared, and how many there are at most


def uncertain_axes(covariance: FloatArray) -> list[FloatArray]:
    """Unit (x, y, 0) directions along which the pose may be outside a match's basin."""
    if covariance[0, 0] + covariance[1, 1] <= BASIN[0] ** 2:
        return []
    variances, axes = np.linalg.eigh(covariance[:2, :2])
    return [np.append(axes[:, k], 0.0) for k in (1, 0) if variances[k] > BASIN[0] ** 2]


def unseen_axes(information: FloatArray) -> list[FloatArray]:
    """Unit (x, y, 0) directions along which a match says next to nothing."""
    (xx, xy, _), (_, yy, _), _ = information.tolist()
    strong, weak, angle = principal_axes(xx, xy, yy)
    if weak > FAINT:
        return []
    cos, sin = math.cos(angle), math.sin(angle)
    return list(np.array([(-sin, cos, 0.0), (cos, sin, 0.0)])[: 1 if strong > FAINT else 2])


def held_along(covariance: FloatArray, axes: list[FloatArray]) -> FloatArray:
    """What is left of a covariance if the position along these axes is taken as known."""
    for axis in axes:
        along = covariance @ axis
        covariance = covariance - np.outer(along, along) / (axis @ along + 1e-5)
    return covariance


def is_settled(
    field: DistanceField,
    things: Things,
    match: Match,
    prior: tuple[Pose, FloatArray],
    axis: FloatArray,
) -> bool:
    """Whether the match holds nearly all the probability of the places along an axis."""
    variance = float(axis @ prior[1] @ axis)
    if axis @ match.covariance @ axis > (BASIN[0] / 2) ** 2:
        return False
    middle, sigma = float(axis @ np.subtract(prior[0], match.pose)), math.sqrt(variance)
    step = max(STEP, 8 * sigma / MAX_STEPS)
    first, last = round((middle - 4 * sigma) / step), round((middle + 4 * sigma) / step)
    here = count_things(field, match.pose, things)

    def weight(k: int) -> float:
        x, y, yaw = (match.pose + k * step * axis).tolist()
        lead = lead_nearby(here, count_things(field, (x, y, yaw), things)) if k else 0.0
        return math.exp(min(-lead - (k * step - middle) ** 2 / (2 * variance), 50.0))

    near = {k for k in (-1, 0, 1) if abs(k) * step <= STEP}
    rest = sum(weight(k) for k in range(first, last + 1) if k not in near) * step / STEP
    return rest < (1 - SETTLED) * sum(map(weight, near))


def better_nearby(models: Models, pose: Pose, surfels: FloatArray) -> Place | None:
    """A place within about a metre that one scan fits so much better that the pose should move.

    Racks and shelves are shifted together, so a mere shift is never taken.
    """
    scan = Scan.unchecked(np.ascontiguousarray(surfels[:: len(surfels) // SAMPLE + 1, :4]))
    stride = len(surfels) / max(len(scan), 1)
    things = Things(scan, np.full(len(scan), stride * SPACING / PATCH), stride)
    if log_evidence(count_things(models.map.field, pose, things)) >= 0:
        return None
    best, to_beat = None, BENT
    for place in places_near(models, things, Place(pose, NEARBY), 2):
        evidence = log_evidence(count_things(models.map.field, place.pose, things))
        turned = abs(between(pose, place.pose)[2]) > 2 * BASIN[1]
        if turned and evidence > to_beat:
            best, to_beat = place, evidence
    return best
