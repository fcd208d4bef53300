"""Robust least squares for what makes a lidar's motion differ from the wheels'.

Each window gives both as a twist: the travel v, as a complex number, and the turn ω. Then

    v_lidar = A · v_wheels + P · ω_lidar        ω_wheels = turn_scale · ω_lidar + veer · Re v_wheels

with the wheels read `lag` earlier than the stamps say. A holds the wheels' scale and the error of
the mounting's yaw, and P that of its position. All but the lag is linear, so a lidar that faces
backwards needs no first guess. A negative turn scale is a mirrored lidar.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pf_localization.geometry.matrices import (
    added,
    cholesky,
    diagonal,
    inverse,
    rotated,
    rows,
)
from pf_localization.geometry.se2 import FloatArray, Pose
from pf_localization.geometry.se2_kernels import dot
from pf_localization.kernels import helper, kernel
from pf_localization.models.calibration.windows import LAG_STEP, LAG_STEPS, MAX_LAG, Table, Windows

A_REAL, A_IMAG, P_REAL, P_IMAG, TURN_SCALE, VEER, LAG = range(7)
NOMINAL = np.array([1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0])
PRIOR_SIGMAS = np.array([1.0, 1.0, 0.5, 0.5, 0.7, 0.1, 0.2])  # wide enough for gross faults
WHEEL_NOISE = (0.02**2, 0.01**2, 0.02**2)  # ahead, aside and turning: m² or rad² per m or rad
MATCH_NOISE = (0.003**2, 0.003**2, 0.001**2)  # m² or rad² that no match is better than
UNMEASURED = 0.1  # m or rad; a match that is vaguer says nothing about that direction
# Where one travels over twice as far as the other, wheels spin or have stopped counting, or the
# scans follow a crowd. The slack is in m, and in m per rad for a lidar that is off centre.
MAX_SCALE, SLIP_SLACK = 2.0, (0.04, 1.0)
OUTLIER = 3.0  # standard deviations at which a window counts half
SLOPE_SPAN = 0.04  # s on each side of a lag, over which the wheels' change is taken
TURNING = 0.05  # rad in a window; wheels err otherwise in a turn than on a straight
ITERATIONS = 6
GROSS = (0.3, math.radians(10))  # m and rad of mounting error

Rows = NDArray[np.int64]


class Fit(NamedTuple):
    values: FloatArray = NOMINAL
    covariance: FloatArray = np.diag(PRIOR_SIGMAS**2)
    # The m that both the lidar and the wheels saw, and that the values explain. For a gross error
    # of the yaw, less those that TF's mounting explains.
    travel: float = 0.0
    turns: float = 0.0  # rad that the values explain
    # Of the misses ahead, aside, in heading and in a turn, as a multiple of what was assumed.
    noise: FloatArray = np.ones(4)

    def sigma(self, *unknowns: int) -> float:
        """The largest standard deviation among them."""
        return math.sqrt(max(self.covariance[at, at] for at in unknowns))


def solved(windows: Windows, chosen: Rows, last: Fit, lag: float) -> Fit:
    """Iteratively reweighted, from plain least squares: the majority of the windows wins."""
    values, noise = last.values.copy(), last.noise.copy()
    values[LAG] = lag
    whiten = _whitening(windows.lidar, windows.covariance, windows.wheels, chosen, values)
    data = (windows.lidar, windows.wheels, windows.seconds, chosen, whiten)
    prior = np.diag(PRIOR_SIGMAS**-2.0)
    for iteration in range(ITERATIONS):
        sharpness = min((iteration + 1) // 2, 2)
        hessian, gradient, on_lag, agreed = _normal_equations(*data, values, noise, sharpness)
        covariance = np.linalg.inv(hessian + prior)
        step = covariance @ (gradient + prior @ (values - NOMINAL))
        lag -= min(max(step[LAG], -SLOPE_SPAN), SLOPE_SPAN) if sharpness else 0.0
        values -= step
        values[LAG] = lag = min(max(lag, -MAX_LAG), MAX_LAG)
    # One glitch in the stamps can sway two windows, so the lag is only as sure as the rest make it.
    rest = np.sort(on_lag)[:-2].sum()
    covariance[LAG, LAG] *= (on_lag.sum() + prior[LAG, LAG]) / (rest + prior[LAG, LAG])
    travel, turns = agreed
    # Among few windows, two bad matches and some good ones can share one wrong explanation.
    if abs(math.atan2(values[A_IMAG], values[A_REAL])) > GROSS[1]:
        on_tf = values.copy()
        on_tf[:TURN_SCALE] = (math.hypot(values[A_REAL], values[A_IMAG]), 0.0, 0.0, 0.0)
        travel -= _normal_equations(*data, on_tf, noise.copy(), sharpness)[3][0]
    return Fit(values, covariance, travel, turns, noise)


def best_lag(windows: Windows, chosen: Rows, last: Fit) -> tuple[float, float]:
    """The lag that fits best, however far off, and by how many nats it beats those near `last`."""
    whiten = _whitening(windows.lidar, windows.covariance, windows.wheels, chosen, last.values)
    costs = _lag_costs(windows.lidar, windows.wheels, chosen, whiten, last.values, last.noise)
    lags = np.arange(-LAG_STEPS, LAG_STEPS + 1) * LAG_STEP
    costs += (lags / PRIOR_SIGMAS[LAG]) ** 2 / 2
    near = np.abs(lags - last.values[LAG]) <= SLOPE_SPAN
    return float(lags[costs.argmin()]), float(costs[near].min() - costs.min())


@helper
def _wheels_at(table: Table, row: int, lag: float) -> Pose:
    place = min(max(lag / LAG_STEP + LAG_STEPS, 0.0), 2 * LAG_STEPS - 1e-3)
    at, late = int(place), place - int(place)
    return (
        (1 - late) * table[row, at, 0] + late * table[row, at + 1, 0],
        (1 - late) * table[row, at, 1] + late * table[row, at + 1, 1],
        (1 - late) * table[row, at, 2] + late * table[row, at + 1, 2],
    )


@helper
def _misses(v: FloatArray, lidar: Pose, wheels: Pose) -> Pose:
    return (
        v[A_REAL] * wheels[0] - v[A_IMAG] * wheels[1] + v[P_REAL] * lidar[2] - lidar[0],
        v[A_IMAG] * wheels[0] + v[A_REAL] * wheels[1] + v[P_IMAG] * lidar[2] - lidar[1],
        v[TURN_SCALE] * lidar[2] + v[VEER] * wheels[0] - wheels[2],
    )


@kernel
def _whitening(
    lidar: FloatArray, covariance: FloatArray, table: Table, chosen: Rows, values: FloatArray
) -> FloatArray:
    """(N, 3, 3): rows that turn each window's misses into standard deviations; 0 where unused."""
    whiten = np.zeros((len(chosen), 3, 3))
    # The wheels' noise lies along their own axes, which A turns into the lidar's.
    noise = rotated(diagonal(*WHEEL_NOISE), math.atan2(values[A_IMAG], values[A_REAL]))
    for slot, row in enumerate(chosen):
        x, y, turn = _wheels_at(table, row, values[LAG])
        if math.isnan(turn):
            continue
        driven, seen = math.hypot(x, y), math.hypot(lidar[row, 0], lidar[row, 1])
        total = added(rows(covariance[row]), diagonal(*MATCH_NOISE), 1.0)
        (xx, xy, _), (_, yy, _), (_, _, turning) = added(total, noise, driven + abs(turn))
        whiten[slot, 2, 2] = 1 / math.sqrt(turning)
        slack = SLIP_SLACK[0] + SLIP_SLACK[1] * abs(lidar[row, 2])
        if min(driven, seen) + slack > max(driven, seen) / MAX_SCALE:
            lower = cholesky(inverse(((xx, xy, 0.0), (xy, yy, 0.0), (0.0, 0.0, 1.0))))
            whiten[slot, 0, 0], whiten[slot, 0, 1] = lower[0][0], lower[1][0]
            whiten[slot, 1, 1] = lower[1][1]
    return whiten


@helper
def _kind(part: int, lidar: Pose) -> int:
    """Which of `Fit.noise` a miss has."""
    return part + (part == 2 and abs(lidar[2]) > TURNING)


@helper
def _is_measured(whiten: Pose) -> bool:
    return dot(whiten, whiten) > 1 / UNMEASURED**2


@kernel
def _normal_equations(
    lidar: FloatArray,
    table: Table,
    seconds: FloatArray,
    chosen: Rows,
    whiten: FloatArray,
    values: FloatArray,
    noise: FloatArray,
    sharpness: int,
) -> tuple[FloatArray, FloatArray, FloatArray, tuple[float, float]]:
    """Also each window's information on the lag, and the travel and turns that agree.

    Moves `noise` towards what the inliers show.
    """
    on_lag = np.zeros(len(chosen))
    hessian, gradient, slopes = np.zeros((7, 7)), np.zeros(7), np.empty(7)
    counts, squares, travel, turns = np.zeros(4), np.zeros(4), 0.0, 0.0
    for slot, row in enumerate(chosen):
        seen = (lidar[row, 0], lidar[row, 1], lidar[row, 2])
        x, y, turn = wheels = _wheels_at(table, row, values[LAG])
        if math.isnan(turn):
            continue
        misses, axes = _misses(values, seen, wheels), rows(whiten[slot])
        earlier = _misses(values, seen, _wheels_at(table, row, values[LAG] + SLOPE_SPAN))
        later = _misses(values, seen, _wheels_at(table, row, values[LAG] - SLOPE_SPAN))
        off = (dot(axes[0], misses) / noise[0]) ** 2 + (dot(axes[1], misses) / noise[1]) ** 2
        for part in range(3):
            axis, miss, kind = axes[part], dot(axes[part], misses), _kind(part, seen)
            off = (miss / noise[kind]) ** 2 if part == 2 else off
            share = 1 / (1 + off / OUTLIER**2)
            weight = share * share if sharpness > 1 else share if sharpness else 1.0
            slopes[A_REAL], slopes[A_IMAG] = axis[0] * x + axis[1] * y, axis[1] * x - axis[0] * y
            slopes[P_REAL], slopes[P_IMAG] = axis[0] * seen[2], axis[1] * seen[2]
            slopes[TURN_SCALE], slopes[VEER] = axis[2] * seen[2], axis[2] * x
            # The wheels' noise has a slope too, which would pass for knowledge of the lag.
            slope = (dot(axis, earlier) - dot(axis, later)) / (2 * SLOPE_SPAN)
            telling = abs(slope) > OUTLIER * noise[kind] / math.sqrt(SLOPE_SPAN * seconds[row])
            slopes[LAG] = slope if telling and sharpness else 0.0
            on_lag[slot] += weight * (slopes[LAG] / noise[kind]) ** 2
            for i in range(7):
                pull = slopes[i] * weight / noise[kind] ** 2
                gradient[i] += pull * miss
                for j in range(7):
                    hessian[i, j] += pull * slopes[j]
            if _is_measured(axis):
                counts[kind] += share
                squares[kind] += share * share * miss * miss
                if part == 1 and share > 0.5 and _is_measured(axes[0]):
                    travel += min(math.hypot(x, y), math.hypot(seen[0], seen[1]))
                if part == 2 and share > 0.5:
                    turns += min(abs(turn), abs(seen[2]))
    for kind in range(4 if sharpness else 0):
        # The weights hide part of each miss. A few windows' worth of belief stays with the prior.
        noise[kind] = max(math.sqrt((1.6 * squares[kind] + 3) / (counts[kind] + 3)), 0.2)
    return hessian, gradient, on_lag, (travel, turns)


@kernel
def _lag_costs(
    lidar: FloatArray,
    table: Table,
    chosen: Rows,
    whiten: FloatArray,
    values: FloatArray,
    noise: FloatArray,
) -> FloatArray:
    """Nats for each lag. A window's cost is bounded, so that one which no lag explains is mute."""
    lags = table.shape[1]
    costs, misses = np.zeros(lags), np.empty(lags)
    for slot, row in enumerate(chosen):
        unknown = False
        for at in range(lags):
            unknown |= math.isnan(table[row, at, 2])
        if unknown:
            continue
        seen = (lidar[row, 0], lidar[row, 1], lidar[row, 2])
        for part in range(3):
            axis, least, most = rows(whiten[slot])[part], math.inf, -math.inf
            unit = OUTLIER * noise[_kind(part, seen)]
            for at in range(lags):
                wheels = (table[row, at, 0], table[row, at, 1], table[row, at, 2])
                misses[at] = dot(axis, _misses(values, seen, wheels)) / unit
                least, most = min(least, misses[at]), max(most, misses[at])
            if most - least > 3:  # at a steady speed every lag fits, but for noise
                for at in range(lags):
                    costs[at] += OUTLIER**2 / 2 * misses[at] ** 2 / (1 + misses[at] ** 2)
    return costs
