"""A scan that may testify about the map."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pf_localization.geometry.se2 import Pose


class View(NamedTuple):
    time: float  # s
    pose: Pose  # of the base, in the map frame
    local_pose: Pose  # the same by the scans and wheels alone, which drifts but never jumps
    anchored: bool  # whether the map fixes `pose` exactly enough to draw from
    beams: NDArray[np.float32]  # as `Scan.beams`
