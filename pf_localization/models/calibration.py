"""Learning the odometry's steady errors, so that it carries the pose through blind stretches."""

import math

from pf_localization.geometry.se2 import Pose, wrap_angle

# Each estimate starts as if it had this much evidence, and remembers at most this much.
DISTANCE_MEMORY = (1.5, 20.0)  # m
TURN_MEMORY = (1.5, 12.0)  # rad
MAX_SCALE_ERROR = 0.3
MAX_VEER = 0.15  # rad/m
SLIP = (0.03, 0.3)  # m or rad, plus this share of the step: a larger miss is no steady error


class OdometryCalibration:
    """Worn tyres scale the distance, a wrong track width the turns, and unequal wheels veer."""

    def __init__(self) -> None:
        self.distance_scale = self.turn_scale = 1.0
        self.veer = 0.0  # rad/m
        self._driven, self._turned = DISTANCE_MEMORY[0], TURN_MEMORY[0]

    def corrected(self, step: Pose) -> Pose:
        x, y, yaw = step
        veered = self.veer * x
        # Half of the veer has built up, on average, along the step.
        left = y + x * veered / 2
        scale = self.distance_scale
        return scale * x, scale * left, wrap_angle(self.turn_scale * yaw + veered)

    def learn(self, expected: Pose, estimated: Pose) -> None:
        """From a corrected step and the one that the scans showed."""
        distance, turn = math.hypot(expected[0], expected[1]), abs(expected[2])
        dx, dy = estimated[0] - expected[0], estimated[1] - expected[1]
        missed_turn = wrap_angle(estimated[2] - expected[2])
        if math.hypot(dx, dy) > SLIP[0] + SLIP[1] * distance:
            return
        if abs(missed_turn) > SLIP[0] + SLIP[1] * (turn + distance):
            return
        if distance > turn / 2:
            self._driven = min(self._driven + distance, DISTANCE_MEMORY[1])
            along = (dx * expected[0] + dy * expected[1]) / distance
            self.distance_scale = _near(
                self.distance_scale + along / self._driven, 1, MAX_SCALE_ERROR
            )
            veer = self.veer + missed_turn * expected[0] / distance / self._driven
            self.veer = _near(veer, 0, MAX_VEER)
        elif distance > 1e-3 or turn > 0.02:
            self._turned = min(self._turned + turn, TURN_MEMORY[1])
            scale = self.turn_scale + missed_turn * math.copysign(1, expected[2]) / self._turned
            self.turn_scale = _near(scale, 1, MAX_SCALE_ERROR)


def _near(value: float, centre: float, reach: float) -> float:
    return min(max(value, centre - reach), centre + reach)
