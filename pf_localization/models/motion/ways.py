"""The ways in which the robot may have moved: as its wheels say, or as if it had none.

Each way's probability carries over from step to step, since faults last. The way without wheels
also keeps a path of its own, so that what single scans say too faintly adds up.
"""

import math

import numpy as np

from pf_localization.geometry.matrices import (
    added,
    diagonal,
    outer,
    principal_axes,
    rotated,
    rows,
    store,
    stretched,
)
from pf_localization.geometry.se2 import IDENTITY, FloatArray, Pose
from pf_localization.geometry.se2_kernels import between, compose, minus, plus
from pf_localization.kernels import helper, kernel
from pf_localization.models.motion.alignment import INFORMATION
from pf_localization.models.motion.increment import Increment
from pf_localization.models.motion.mixture import (
    COLUMNS,
    MEAN,
    SHARE,
    MotionModel,
    covariance_of,
    mean_of,
    set_component,
)
from pf_localization.models.motion.wheels import SLIP_SHARE, SLIP_WIDTH
from pf_localization.models.scan import SPACING

WHEELS_FAIL = 1e-3  # the share of steps at which they are simply wrong
AGILITY = (0.7, 1.5)  # m/s and rad/s by which the robot's speed changes in a second
ABRUPT = 1e-4  # the share of steps at which it truly changes far faster
JITTER = 0.02  # m by which uneven stamps make one step differ from the next
MEMORY = 0.7  # how much of a way's last probability carries over to the next step
SCALE_ERROR = 0.02  # of the wheels' distance, at the least
FAULT_DUTY = 0.2  # the share of the time for which wheels that have failed do so again
FORGIVEN_AFTER = 60.0  # s over which the speed that they missed is forgotten
LEAP_LASTS = 5.0  # s for which a leap in their speed casts doubt on them
STANDING = 0.01  # m/s
SLIPPING = 0.25  # m/s by which the wheels are off, over a second
MOVER = 4000.0  # 1/m²: as much information as one person or cart can fake

_NO_WAYS = np.empty((0, COLUMNS))


class Ways:
    def __init__(self, wheels: MotionModel) -> None:
        self.wheels = wheels
        self.shares = np.zeros(0)  # of each way, at the last step
        # The last step: as taken, and by the way without wheels, and that way's lead after it.
        self._path = (IDENTITY, IDENTITY, IDENTITY)
        self._covariance, self._seconds = np.diag(AGILITY[:1] + AGILITY) ** 2, 1.0
        self._reported = IDENTITY
        self._missed, self._worst_missed = (0.0, 0.0), 0.0  # m/s: lately, and the most
        self._reports = 0  # from the wheels, in a row
        self._leapt = 0.0  # m/s forward, that the scans have not borne out

    @property
    def slipping(self) -> bool:
        return math.hypot(*self._missed) > SLIPPING

    def predict(self, reported: Pose | None, seconds: float) -> FloatArray:
        """A motion's components. `reported` is the wheels' step, if there is one."""
        wheels = self.wheels.predict(reported, seconds).components if reported else _NO_WAYS
        last = (self.shares, self._path, self._covariance, self._reported, self._seconds)
        if reported and self._reports > 1:  # the very first is no step, so it has no speed
            self._count_leaps(reported, seconds)
        # Wheels that have turned smoothly are not doubted for differing from the path so far.
        stands = reported is None or math.hypot(reported[0], reported[1]) < STANDING * seconds
        suspect = stands or abs(self._leapt) > SLIPPING
        return _predict(wheels, reported or IDENTITY, seconds, suspect, *last)

    def take(
        self, ways: FloatArray, fitted: FloatArray, reported: Pose | None, seconds: float
    ) -> Increment:
        """The step that the `ways` make together, once they are fitted to a scan."""
        lately = max(math.hypot(*self._missed) - SLIPPING / 2, 0.0) + abs(self._leapt) / 2
        doubts = (FAULT_DUTY * self._worst_missed * seconds, lately * seconds)
        given = (reported or IDENTITY, reported is not None, doubts)
        step, covariance, drift, weak, self.shares, self._path = _mix(
            ways, fitted, self._path[2], *given
        )
        self._reports = self._reports + 1 if reported else 0
        self._covariance, self._reported, self._seconds = covariance, given[0], seconds
        self._judge_wheels(reported or self._path[1], self._path[1], seconds, 1 - _unseen(weak))
        self._leapt *= math.exp(-seconds / LEAP_LASTS - (1 - self.shares[-1]) * (weak / MOVER) ** 2)
        return Increment(step, covariance, drift)

    def _count_leaps(self, reported: Pose, seconds: float) -> None:
        """A leap in the wheels' speed may be a fault's start, until the opposite leap ends it."""
        change = reported[0] / seconds - self._reported[0] / self._seconds
        if abs(change) * seconds > 3 * AGILITY[0] * seconds**2 + JITTER:
            self._leapt += change

    def _judge_wheels(self, reported: Pose, step: Pose, seconds: float, seen: float) -> None:
        """Wheels that the scans have caught out are trusted less where the scans cannot tell."""
        (x, y), rate = self._missed, seen * min(seconds, 1.0)  # it averages over a second
        x += rate * ((step[0] - reported[0]) / seconds - x)
        y += rate * ((step[1] - reported[1]) / seconds - y)
        self._missed = (x, y)
        faded = self._worst_missed * math.exp(-seen * seconds / FORGIVEN_AFTER)
        self._worst_missed = max(faded, math.hypot(x, y) - SCALE_ERROR)


@kernel
def _predict(
    wheels: FloatArray,
    reported: Pose,
    seconds: float,
    suspect: bool,
    last_shares: FloatArray,
    last_path: tuple[Pose, Pose, Pose],
    last_covariance: FloatArray,
    last_reported: Pose,
    last_seconds: float,
) -> FloatArray:
    """Add the way that keeps its speed or, with no wheels, a usual and a wide one."""
    ways = np.empty((len(wheels) + 1 if len(wheels) else 2, COLUMNS))
    for k in range(len(wheels)):
        for part in range(COLUMNS):
            ways[k, part] = wheels[k, part]
    ratio, lasting = min(seconds, 1.0) / last_seconds, seconds * seconds * min(seconds, 1.0)
    linear, angular = AGILITY[0] ** 2 * lasting, min(AGILITY[1] ** 2 * lasting, 1.0)
    change, kept = diagonal(linear, linear, angular), stretched(last_path[0], ratio)
    # The speed is never less known than within a second's change.
    unknown = (last_covariance[0, 0] + last_covariance[1, 1]) / (AGILITY[0] * last_seconds) ** 2
    spread = added(change, rows(last_covariance), ratio * ratio / max(unknown, 1.0))
    if len(wheels):
        # Wheels that spin still show how the speed changes, if it does so gently.
        x, y, _ = minus(reported, stretched(last_reported, ratio))
        gained = stretched((x, y, 0.0), 1.0 * (x * x + y * y < 4 * linear))
        mean = compose(last_path[2], plus(stretched(last_path[1], ratio), gained))
        set_component(ways, len(wheels), WHEELS_FAIL, mean, spread)
    else:
        set_component(ways, 0, 1 - SLIP_SHARE, kept, spread)
        set_component(ways, 1, SLIP_SHARE, kept, added(spread, change, SLIP_WIDTH**2 / 2))
    if len(last_shares) == len(ways):
        for k in range(len(ways)):
            ways[k, SHARE] += MEMORY * (last_shares[k] - ways[k, SHARE])
    for k in range(len(wheels) * suspect):
        squared = (ways[k, MEAN] - kept[0]) ** 2 + (ways[k, MEAN + 1] - kept[1]) ** 2
        ways[k, SHARE] *= ABRUPT + math.exp(-squared / (2 * linear + JITTER**2))
    return ways


@kernel
def _mix(
    ways: FloatArray,
    fitted: FloatArray,
    lead: Pose,
    reported: Pose,
    aided: bool,
    doubts: tuple[float, float],
) -> tuple[Pose, FloatArray, Pose, float, FloatArray, tuple[Pose, Pose, Pose]]:
    """The likeliest step, its covariance and drift, the least information, and what lasts."""
    best, last, total = 0, len(fitted) - 1, 0.0
    for k in range(len(fitted)):
        best = k if fitted[k, SHARE] > fitted[best, SHARE] else best
    shares, covariance, step = np.empty(len(fitted)), np.empty((3, 3)), mean_of(fitted, best)
    for k in range(len(fitted)):
        shares[k] = math.exp(fitted[k, SHARE] - fitted[best, SHARE])
        total += shares[k]
    spread = diagonal(0.0, 0.0, 0.0)
    for k in range(len(fitted)):
        shares[k] /= total
        apart = outer(minus(mean_of(fitted, k), step))
        spread = added(spread, added(covariance_of(fitted, k), apart, 1.0), shares[k])
    store(spread, covariance)

    # The steady error lies along the direction that the scan shows least.
    weak, axis, unseen = _weakest(fitted, best)
    coasting = math.sqrt(rotated(covariance_of(ways, best), -axis)[1][1])
    size = SCALE_ERROR * math.hypot(step[0], step[1]) + doubts[0]
    size = unseen * (size + (shares[last] if aided else 1.0) * coasting)
    # Where the wheels and the scans differ, a few things do not settle which is right.
    overruled = math.hypot(step[0] - reported[0], step[1] - reported[1]) * (aided and best == last)
    size += max(overruled / 2, doubts[1]) / (1 + (weak / MOVER) ** 2)
    drift = (-size * math.sin(axis), size * math.cos(axis), 0.0)

    own = between(lead, mean_of(fitted, last))
    if not aided or best == last:
        speed = own if aided else step
        return step, covariance, drift, weak, shares, (speed, speed, IDENTITY)
    # The way without wheels keeps to its own path only as far as the scans bear it out.
    kept = (1 - _weakest(fitted, last)[2]) * (shares[last] > WHEELS_FAIL**2)
    lead = stretched(between(step, mean_of(fitted, last)), kept)
    own = plus(step, stretched(minus(own, step), kept))
    return step, covariance, drift, weak, shares, (step, own, lead)


@helper
def _weakest(fitted: FloatArray, k: int) -> tuple[float, float, float]:
    """The scan's least information on the position, its strong axis, and how much goes unseen."""
    at = INFORMATION
    _, weak, axis = principal_axes(fitted[k, at], fitted[k, at + 1], fitted[k, at + 4])
    return weak, axis, _unseen(weak)


@helper
def _unseen(information: float) -> float:
    """Each scan is matched to the same surfels, so even a faint hold stops a steady error."""
    return 1 / (1 + information * (SPACING / 2) ** 2) ** 2
