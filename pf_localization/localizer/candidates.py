"""Proposing places where the local map fits: near an outside pose, or anywhere on the map."""

from typing import NamedTuple

import numpy as np

from pf_localization.geometry.se2 import FloatArray, Pose
from pf_localization.localizer.evidence import log_evidence
from pf_localization.localizer.particle_filter import Models
from pf_localization.localizer.priors import MAX_HYPOTHESES
from pf_localization.models.matching.local_search import coarse_poses_near, distinct
from pf_localization.models.matching.scan_matching import ScanMatcher
from pf_localization.models.motion.local_map import Things
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.models.sensor.fit import count_things

COARSE_POSES = 250
QUICK_BEAMS, FINE_BEAMS = 50, 200
COARSE_SPREAD = np.diag([0.3**2, 0.3**2, 0.1**2])  # of a pose from a coarse search


class Place(NamedTuple):
    pose: Pose
    covariance: FloatArray


def places_anywhere(prepared: PreparedMap, matcher: ScanMatcher, things: Things) -> list[Place]:
    """Twice as many as are ever held, so that the belief knows how good the next best are."""
    field, quick, fine = prepared.field, things.thinned(QUICK_BEAMS), things.thinned(FINE_BEAMS)
    coarse = map(tuple, prepared.search.coarse_poses(things.scan, COARSE_POSES).tolist())
    rough = [matcher.match(quick.scan, pose, pose, COARSE_SPREAD, 1.5).pose for pose in coarse]
    rough.sort(key=lambda pose: -log_evidence(count_things(field, pose, quick)))
    best = map(tuple, distinct(np.array(rough).reshape(-1, 3), 2 * MAX_HYPOTHESES).tolist())
    return [_matched(matcher, fine, pose, pose, COARSE_SPREAD) for pose in best]


def places_near(models: Models, things: Things, guess: Place, count: int) -> list[Place]:
    """The guess's own best match, and then up to `count` others."""
    starts = [guess.pose]
    if len(things.scan):
        coarse = coarse_poses_near(models.field, *guess, things.scan, count, models.rng)
        starts += map(tuple, coarse.tolist())
    return [_matched(models.matcher, things, start, *guess) for start in starts]


def _matched(
    matcher: ScanMatcher, things: Things, start: Pose, prior: Pose, covariance: FloatArray
) -> Place:
    match = matcher.match(things.scan, start, prior, covariance)
    return Place(match.pose, match.covariance)
