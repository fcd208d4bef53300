"""Compiling the kernels, or loading them from the cache, before the first scan needs them."""

import math

import numpy as np

from pf_localization.geometry import se3
from pf_localization.inputs.lidar.attachments import Attachments
from pf_localization.inputs.lidar.sweeps import CloudSweep, LaserSweep
from pf_localization.localizer.localizer import Localizer
from pf_localization.maps.grid import FREE, OCCUPIED, OccupancyGrid
from pf_localization.models.calibration.scan_pair import ScanPair
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.models.sensor.beam_model import BeamModel
from pf_localization.models.timed_scan import TimedScan
from pf_localization.parameters import Parameters


def warm_up(parameters: Parameters | None = None) -> None:
    """Localize for a moment in a tiny room. With parameters, clouds only if they name a topic."""
    cells = np.full((12, 22), OCCUPIED, np.int8)
    cells[1:-1, 1:-1] = FREE
    room = OccupancyGrid(cells, 0.1, (-1.1, -0.6, 0.0))
    angles = np.linspace(0.01, math.tau, 200)
    ranges = np.minimum(1 / abs(np.cos(angles)), 0.5 / abs(np.sin(angles))).astype(np.float32)
    mounting = se3.to_matrix(se3.IDENTITY)
    sweep = LaserSweep(ranges, (0.01, float(angles[1] - angles[0])), (0.0, 9.0), 0.0)
    timed = TimedScan(sweep.returns(mounting), (0.0, 0.0))
    scan = timed.deskewed(np.zeros((2, 3)))
    ScanPair(scan, scan).refined((0.0, 0.0, 0.0))
    Attachments.warm_up(timed)
    if parameters is None or parameters.cloud_topic:
        CloudSweep(np.ones((3, 2), np.float32), (0.0, 1.0), (0.0, 9.0)).returns(mounting)

    few = Parameters(min_particles=50, max_particles=50, resample_threshold=1.0, random_seed=0)
    prepared = PreparedMap(room, few)
    localizer = Localizer(prepared, few)
    localizer.update(scan, (0.0, 0.0, 0.0), 0.0)  # a search
    localizer.set_pose((0.01, 0.0, 0.0))
    for step in (1, 2, 3):
        localizer.update(scan, (0.0, 0.0, 0.1 * step), 0.1 * step)
    BeamModel(prepared.field, few).log_likelihood(np.zeros((1, 3)), scan)
