"""p(z | x) from each beam's range against a ray cast (Probabilistic Robotics, section 6.3)."""

import numpy as np

from pf_localization.geometry.se2 import FloatArray
from pf_localization.kernels import kernel
from pf_localization.maps.distance_field import ByteTable, DistanceField, Placement, place
from pf_localization.models.scan import Scan
from pf_localization.models.sensor.likelihood_field import beam_density, hit_width, scan_gain
from pf_localization.models.sensor.rays import LENGTH, LIMIT, aim, march
from pf_localization.parameters import Parameters

TABLE_WIDTHS = 6  # the table of range errors spans this many hit widths on each side
TABLE_STEPS = 48  # entries on each side
BLOCK = 512  # rays marched together


class BeamModel:
    """A beam may hit the wall, stop short at something unmapped, or pass through the wall."""

    def __init__(self, field: DistanceField, parameters: Parameters) -> None:
        self._field, self._parameters = field, parameters
        width = hit_width(parameters, field.resolution)
        self._span = TABLE_WIDTHS * width  # m
        self._errors = np.linspace(-self._span, self._span, 2 * TABLE_STEPS + 1)  # seen - cast
        self._density = beam_density(self._errors, width, parameters)

    def log_likelihood(self, poses: FloatArray, scan: Scan) -> FloatArray:
        """log p(scan | pose) for (N, 3) poses, tempered as the likelihood field is."""
        p, field = self._parameters, self._field
        ranges = np.hypot(*(scan.beams[:, :2] - scan.beams[:, 2:]).T)
        short = p.z_short * np.exp(-p.lambda_short * ranges)[:, None]
        table = np.log(self._density + np.where(self._errors <= 0, short, p.z_max))
        table -= table[:, TABLE_STEPS, None]
        table *= scan_gain(len(scan)) / max(len(scan), 1) / np.ptp(np.log(self._density))
        span = self._span / field.resolution
        return _score(field.squared, field.placement, poses, scan.beams, table, span)


@kernel
def _score(
    squared: ByteTable,
    placement: Placement,
    poses: FloatArray,
    beams: FloatArray,
    table: FloatArray,
    span: float,
) -> FloatArray:
    scores = np.zeros(len(poses))
    rays, live = np.empty((6, BLOCK), np.float32), np.empty(BLOCK, np.uint32)
    placed = np.empty((4, BLOCK))
    for first in range(0, len(poses), BLOCK):
        block = poses[first : first + BLOCK]
        for i in range(len(block)):
            pose = (block[i, 0], block[i, 1], block[i, 2])
            placed[0, i], placed[1, i], placed[2, i], placed[3, i] = place(placement, pose)
        for beam in range(len(beams)):
            seen = 0.0
            for i in range(len(block)):
                at = (placed[0, i], placed[1, i], placed[2, i], placed[3, i])
                seen = aim(rays, i, at, beams[beam])
                rays[LIMIT, i] = seen + span  # a wall any farther scores the same
            march(squared, rays, live, len(block))
            for i in range(len(block)):
                error = min(max((seen - rays[LENGTH, i]) / span, -1.0), 1.0)
                scores[first + i] += table[beam, int((error + 1) * TABLE_STEPS + 0.5)]
    return scores
