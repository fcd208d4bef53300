"""Matching a scan to the local map, under each way in which the robot may have moved."""

import math

import numpy as np

from pf_localization.geometry.matrices import (
    added,
    determinant,
    inverse,
    rotated,
    store,
    times,
)
from pf_localization.geometry.se2 import FloatArray, Pose
from pf_localization.geometry.se2_kernels import between, compose, cos_sin, dot, minus, plus, read
from pf_localization.kernels import helper, kernel
from pf_localization.models.matching.point_to_line import (
    FLAT,
    Quadratic,
    with_residual,
    without_weak_axis,
)
from pf_localization.models.motion.local_map import (
    UNCONFIRMED,
    Index,
    has_normal,
    nearest,
    offsets,
    tolerance,
)
from pf_localization.models.motion.mixture import (
    COLUMNS,
    SHARE,
    covariance_of,
    mean_of,
    set_component,
)
from pf_localization.models.motion.surfels import NORMAL_X, NORMAL_Y, ROUND, X, Y

# A fitted way is a row: a motion's component whose share is a log weight, and then the surfels
# that agree with the local map, and the scan's information.
AGREEING, INFORMATION = COLUMNS, COLUMNS + 1
MAX_STEPS = 10
SAME_POSE = 0.01  # m; a turn counts by how far it moves a point 4 m away
MAX_VAGUENESS = 3.0  # nats that the last way loses for predicting less sharply than the first
FAKE_MARGIN = 3.0  # times the information that is expected from the normals' noise alone


@kernel
def fit_ways(
    surfels: FloatArray,
    index: Index,
    seen: FloatArray,
    pose: Pose,
    ways: FloatArray,
    starts: FloatArray,
    unconfirmed: float,
) -> FloatArray:
    """Each way's posterior, by Gauss-Newton steps, in the frame of `pose`, where the step starts.

    Args:
        seen: The scan's surfels.
        starts: Steps from which to begin, one for each way in turn, in one round or more.
        unconfirmed: The weight of surfels that no later view has confirmed.
    """
    fitted = np.empty((len(starts), INFORMATION + 9))
    at = begun = usual_at = (math.inf, 0.0, 0.0)
    cost, agreeing, gain, usual_vagueness = FLAT, 0.0, 0.0, 0.0
    closeness, usual = np.empty(len(seen)), np.empty(len(seen))
    for row in range(len(starts)):
        k = row % len(ways)
        mean, prior = compose(pose, mean_of(ways, k)), rotated(covariance_of(ways, k), pose[2])
        pull, best = inverse(prior), compose(pose, read(starts.reshape(starts.size), row))
        if _apart(best, begun) < 4 * SAME_POSE:  # it would end where the last way did
            best = at
        else:
            begun = best
        for _ in range(MAX_STEPS):
            if not _apart(best, at) < SAME_POSE:
                at = best
                cost, agreeing = _linearise(surfels, index, seen, at, unconfirmed, closeness)
                gain = _gain(seen, closeness, usual, between(at, usual_at)) if row else 0.0
            slope = plus(cost[1], times(pull, minus(at, mean)))
            best = minus(at, times(inverse(added(cost[0], pull, 1.0)), slope))
            if _apart(best, at) < SAME_POSE:
                break
        if row == 0:
            usual_at = at
            for j in range(len(seen)):
                usual[j] = closeness[j]
        move, away, fused = minus(best, at), minus(best, mean), added(cost[0], pull, 1.0)
        nats = dot(move, cost[1]) + dot(move, times(cost[0], move)) / 2 - gain
        vagueness = math.log(determinant(fused) * determinant(prior)) / 2
        usual_vagueness = usual_vagueness if row else vagueness
        if k == len(ways) - 1:  # wheels may fail in any one direction, and be right in the others
            vagueness = min(vagueness, usual_vagueness + MAX_VAGUENESS * (1 - ways[k, SHARE]))
        nats += dot(away, times(pull, away)) / 2 + vagueness
        covariance = rotated(inverse(fused), -pose[2])
        log_weight = math.log(ways[k, SHARE]) - nats
        set_component(fitted, row, log_weight, between(pose, best), covariance)
        fitted[row, AGREEING] = agreeing
        store(rotated(cost[0], -pose[2]), fitted[row, INFORMATION:].reshape(3, 3))
    return fitted


@kernel
def overlaps(surfels: FloatArray, index: Index, seen: FloatArray, poses: FloatArray) -> FloatArray:
    """How many of the `seen` surfels lie near one of the local map, from each of (N, 3) poses."""
    counts = np.zeros(len(poses))
    for row in range(len(poses)):
        cos, sin = cos_sin(poses[row, 2])
        for j in range(len(seen)):
            (x, y), (nx, ny) = _turned(seen, j, X, cos, sin), _turned(seen, j, NORMAL_X, cos, sin)
            counts[row] += nearest(surfels, index, poses[row, 0] + x, poses[row, 1] + y, nx, ny) > 0
    return counts


@helper
def _apart(first: Pose, second: Pose) -> float:
    dx, dy, turn = minus(first, second)
    return abs(dx) + abs(dy) + 4 * abs(turn)


@helper
def _turned(seen: FloatArray, j: int, part: int, cos: float, sin: float) -> tuple[float, float]:
    x, y = seen[j, part], seen[j, part + 1]
    return cos * x - sin * y, sin * x + cos * y


@helper
def _gain(seen: FloatArray, closeness: FloatArray, other: FloatArray, other_pose: Pose) -> float:
    """The nats by which a pose fits better than another, given in its frame: one for each surfel.

    A surfel that slides along its own wall, off the end of what is known, speaks for neither.
    Otherwise the step that shows least of what is new would always win.
    """
    (cos, sin), gain = cos_sin(other_pose[2]), 0.0
    for j in range(len(seen)):
        relevance = 1.0
        if closeness[j] * other[j] == 0 and not seen[j, ROUND]:
            x, y = _turned(seen, j, X, cos, sin)
            dx, dy = x + other_pose[0] - seen[j, X], y + other_pose[1] - seen[j, Y]
            across = dx * seen[j, NORMAL_X] + dy * seen[j, NORMAL_Y]
            relevance = across * across / (dx * dx + dy * dy + 1e-12)
        gain += relevance * (closeness[j] - other[j])
    return gain


@helper
def _linearise(
    surfels: FloatArray, index: Index, seen: FloatArray, pose: Pose, new: float, fits: FloatArray
) -> tuple[Quadratic, float]:
    """The cost near `pose`, and the surfels that agree. Fills in how well each one `fits`."""
    (cos, sin), cost, agreeing, fake = cos_sin(pose[2]), FLAT, 0.0, 0.0
    for j in range(len(seen)):
        arm, (mx, my) = _turned(seen, j, X, cos, sin), _turned(seen, j, NORMAL_X, cos, sin)
        x, y = pose[0] + arm[0], pose[1] + arm[1]
        i = nearest(surfels, index, x, y, mx, my)
        fits[j] = 0.0
        if not i:
            continue
        nx, ny, across, along = offsets(surfels, i, x, y)
        flat = has_normal(surfels, i)
        squared = tolerance(math.sqrt(arm[0] * arm[0] + arm[1] * arm[1])) ** 2
        closeness = squared / (squared + across * across + (0.0 if flat else along * along))
        agreeing += closeness
        trust = 1.0 if surfels[i, UNCONFIRMED] < 0 else new
        if not trust or not (flat or surfels[i, ROUND] * seen[j, ROUND]):
            continue
        fits[j] = trust * closeness
        weight = trust * 2 * closeness * closeness / squared  # minimises that bounded cost
        cost = with_residual(cost, nx, ny, arm, across, weight)
        if flat:  # two normals of one wall differ by their noise, each by half of it
            fake += weight * (nx * my - ny * mx) ** 2 / 2
        else:
            cost = with_residual(cost, -ny, nx, arm, along, weight)
    return without_weak_axis(cost, FAKE_MARGIN * fake + 1 / tolerance(0.0) ** 2), agreeing
