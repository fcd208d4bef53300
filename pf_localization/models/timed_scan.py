"""A sweep whose returns each have their own time, and how to take the robot's motion out of it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pf_localization.geometry.se2 import FloatArray
from pf_localization.geometry.se2_kernels import cos_sin
from pf_localization.kernels import kernel
from pf_localization.models.scan import Scan


class SweepOrder(NamedTuple):
    """The order in which the beams were measured."""

    direction: int = 1  # 1 as they are listed, -1 the other way, 0 all at once
    seam: float = 0.0  # the share of the list before the place where the sweep begins and ends


AS_LISTED, AT_ONCE = SweepOrder(), SweepOrder(0)


@dataclass(eq=False, slots=True)
class TimedScan:
    """Each return as the base saw it at that return's own time."""

    returns: FloatArray  # (N, 3): x and y in m, and its place in the sweep from 0 to 1
    lidar: tuple[float, float]  # m in the base frame
    start: float = 0.0  # s on the odometry's clock, as the message claims
    duration: float = 0.0  # s from the first beam to the last, as the message claims
    circle: float = 0.0  # the share of a full turn that a spinning lidar's beams cover
    period: float = 0.0  # s from one sweep to the next; 0 while unknown

    @property
    def middle(self) -> float:
        """The time of the sweep's middle, as the message claims."""
        return self.start + self.duration / 2

    def deskewed(self, path: FloatArray, order: SweepOrder = AS_LISTED) -> Scan:
        """The beams in one frame.

        Args:
            path: (K, 3), K ≥ 2: the base's poses in that frame, at even steps through the sweep.
        """
        return Scan.unchecked(_deskew(self.returns, self.lidar, path, order.direction, order.seam))


@kernel
def _deskew(
    returns: FloatArray, lidar: tuple[float, float], path: FloatArray, direction: int, seam: float
) -> FloatArray:
    beams = np.empty((len(returns), 4))
    for beam in range(len(returns)):
        end_x, end_y, listed = returns[beam, 0], returns[beam, 1], returns[beam, 2]
        from_seam = listed - seam + (1.0 if listed < seam else 0.0)
        legs = (0.5 + direction * (from_seam - 0.5)) * (len(path) - 1)
        leg = max(min(int(legs), len(path) - 2), 0)
        late = legs - leg
        x = path[leg, 0] + late * (path[leg + 1, 0] - path[leg, 0])
        y = path[leg, 1] + late * (path[leg + 1, 1] - path[leg, 1])
        cos, sin = cos_sin(path[leg, 2] + late * (path[leg + 1, 2] - path[leg, 2]))
        beams[beam, 0] = x + cos * end_x - sin * end_y
        beams[beam, 1] = y + sin * end_x + cos * end_y
        beams[beam, 2] = x + cos * lidar[0] - sin * lidar[1]
        beams[beam, 3] = y + sin * lidar[0] + cos * lidar[1]
    return beams
