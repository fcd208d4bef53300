"""What a fit says about the robot: the values to use, the values to report, and gross faults."""

import cmath
import math
from functools import cached_property

from pf_localization.geometry.se2 import IDENTITY, Pose, between, compose
from pf_localization.models.calibration.least_squares import (
    A_IMAG,
    A_REAL,
    GROSS,
    LAG,
    MAX_SCALE,
    P_IMAG,
    P_REAL,
    TURN_SCALE,
    VEER,
    Fit,
)

CERTAIN = 4.0  # standard deviations; the fit is looked at hundreds of times in a drive
PROOF = (0.8, 0.4)  # m of travel, or rad of turns, that must agree on a gross error
MIRROR_PROOF = 0.2  # rad; a sign shows sooner than a scale, but not at all on a straight
# How large each error usually is. An estimate that is vaguer than that is mostly disregarded.
USUAL_SCALE, USUAL_VEER, USUAL_SHIFT, USUAL_YAW = 0.03, 0.01, 0.02, 0.02  # -, rad/m, m, rad


class Values:
    """Scales are what the wheels report over what is true."""

    def __init__(self, fit: Fit) -> None:
        self.fit = fit
        a, b, p, q, turn_scale, veer, self.lag = fit.values.tolist()
        self.lag_sigma = fit.sigma(LAG)
        self.turn_sigma, self.veer_sigma = fit.sigma(TURN_SCALE), fit.sigma(VEER)
        opposed = turn_scale + CERTAIN * self.turn_sigma < 0 and _is_plausible(-turn_scale)
        self.mirrored = opposed and fit.turns >= MIRROR_PROOF
        travel, lever = complex(a, b), complex(p, q)
        if self.mirrored:
            travel, lever, turn_scale = travel.conjugate(), -lever.conjugate(), -turn_scale
        self.scale, self.turn_scale, self.veer = 1 / max(abs(travel), 1e-9), turn_scale, veer
        self.scale_sigma = fit.sigma(A_REAL, A_IMAG)
        yaw = -cmath.phase(travel)
        shift = lever * cmath.exp(1j * yaw) / 1j
        self.plausible = _is_plausible(self.scale)
        # Where the frame in which TF places the scans really is on the base, after any mirror.
        self.error: Pose = (shift.real, shift.imag, yaw) if self.plausible else IDENTITY
        self.shift_sigma = fit.sigma(P_REAL, P_IMAG) if self.plausible else math.inf
        across = (-math.sin(cmath.phase(complex(a, b))), math.cos(cmath.phase(complex(a, b))))
        variance = float(across @ fit.covariance[:2, :2] @ across)
        self.yaw_sigma = math.sqrt(variance) * self.scale if self.plausible else math.inf

    @cached_property
    def turned(self) -> bool:
        """Whether the lidar faces another way than TF says."""
        return (
            self.fit.travel >= PROOF[0] and abs(self.error[2]) - CERTAIN * self.yaw_sigma > GROSS[1]
        )

    @property
    def reversed(self) -> bool:
        """Whether the lidar and the wheels go opposite ways."""
        return abs(self.error[2]) > math.pi - GROSS[1]

    @cached_property
    def displaced(self) -> bool:
        """Whether the lidar sits far from where TF says."""
        least = math.hypot(*self.error[:2]) - CERTAIN * self.shift_sigma
        return self.fit.turns >= PROOF[0] / GROSS[0] and least > GROSS[0]

    @cached_property
    def likely_error(self) -> Pose:
        """`error`, with as much of it as the drive has shown."""
        x, y, yaw = self.error
        if self.fit.travel < PROOF[0]:
            return IDENTITY
        shown = _shown(math.hypot(x, y), self.shift_sigma, USUAL_SHIFT) * (
            self.fit.turns >= PROOF[1]
        )
        return shown * x, shown * y, _shown(yaw, self.yaw_sigma, USUAL_YAW) * yaw

    @cached_property
    def _likely_wheels(self) -> tuple[float, float, float]:
        scale, turn_scale, veer = 1.0, 1.0, 0.0
        if self.plausible and self.fit.travel >= PROOF[0]:
            scale += _shown(self.scale - 1, self.scale_sigma, USUAL_SCALE) * (self.scale - 1)
            veer = _shown(self.veer, self.veer_sigma, USUAL_VEER) * self.veer
        if _is_plausible(self.turn_scale) and self.fit.turns >= PROOF[1]:
            error = self.turn_scale - 1
            turn_scale += _shown(error, self.turn_sigma, USUAL_SCALE) * error
        return scale, turn_scale, veer

    def base_step(self, reported: Pose) -> Pose:
        """How the base really moved, for a short step of the wheels."""
        scale, turn_scale, veer = self._likely_wheels
        turn = (reported[2] - veer * reported[0]) / turn_scale
        bend = (turn - reported[2]) / 2
        x, y = reported[0] / scale, reported[1] / scale
        return x - bend * y, y + bend * x, turn

    def scan_step(self, reported: Pose) -> Pose:
        """How the scans move, as TF places them, for a short step of the wheels."""
        error = self.likely_error
        x, y, turn = between(error, compose(self.base_step(reported), error))
        return (x, -y, -turn) if self.mirrored else (x, y, turn)


def _is_plausible(scale: float) -> bool:
    return 1 / MAX_SCALE < scale < MAX_SCALE


def _shown(error: float, sigma: float, usual: float) -> float:
    """The share of an estimated error to believe: all of one that stands far out of its noise."""
    spread = usual**2 + max(error**2 - (CERTAIN * sigma) ** 2, 0.0)
    return spread / (spread + sigma**2)
