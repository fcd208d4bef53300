"""Compiling the kernels, or loading them from the cache, before the first scan needs them.

A kernel that is left out compiles in the middle of a drive, and TF and the bond stop meanwhile.
"""

import math
from dataclasses import replace

import numpy as np

from pf_localization.geometry import se3
from pf_localization.geometry.se2 import IDENTITY
from pf_localization.inputs.lidar.attachments import Attachments
from pf_localization.inputs.lidar.sweeps import CloudSweep, LaserSweep
from pf_localization.inputs.odometry.track import OdometryTrack
from pf_localization.localizer.localizer import Localizer
from pf_localization.maps.grid import FREE, OCCUPIED, OccupancyGrid
from pf_localization.models.calibration.calibrator import Calibrator
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.models.timed_scan import TimedScan
from pf_localization.parameters import Parameters
from pf_localization.smc.resampling import RESAMPLERS

# The parameters whose values decide which kernels are needed.
CHOOSING_KERNELS = ("calibrate", "cloud_topic", "laser_model_type", "proposal", "resampler")
EVERY_KERNEL = (
    Parameters(cloud_topic="points"),
    Parameters(laser_model_type="beam", proposal="motion", resampler="stratified"),
)
ANGLES = np.linspace(0.01, math.tau, 200)


def warm_up(parameters: Parameters | None = None) -> None:
    """Localize for a moment in a tiny room: as these parameters would, or else in every way."""
    for each in (parameters,) if parameters else EVERY_KERNEL:
        chosen = {name: each.get(name) for name in CHOOSING_KERNELS}
        _localize(Parameters(min_particles=50, max_particles=50, random_seed=0).updated(chosen))


def _localize(parameters: Parameters) -> None:
    mounting = se3.to_matrix(se3.IDENTITY)
    ranges = np.minimum(2 / abs(np.cos(ANGLES)), 1 / abs(np.sin(ANGLES))).astype(np.float32)
    sweep = LaserSweep(ranges, (0.01, float(ANGLES[1] - ANGLES[0])), (0.0, 9.0), 0.0)
    timed = TimedScan(sweep.returns(mounting), (0.0, 0.0))
    Attachments.warm_up(timed)
    if parameters.cloud_topic:
        CloudSweep(np.ones((3, 2), np.float32), (0.0, 1.0), (0.0, 9.0)).returns(mounting)
    if parameters.calibrate:
        calibrator, wheels = Calibrator(), OdometryTrack()
        for second in (0.0, 1.0):
            wheels.add(second, (0.04 * second, 0.0, 0.0))
            calibrator.observe(replace(timed, start=second), wheels)
    RESAMPLERS[parameters.resampler](np.ones(2), 3, np.random.default_rng(0))

    cells = np.full((22, 42), OCCUPIED, np.int8)
    cells[1:-1, 1:-1] = FREE
    room = PreparedMap(OccupancyGrid(cells, 0.1, (-2.1, -1.1, 0.0)), parameters)
    localizer, scan = Localizer(room, parameters), timed.deskewed(np.zeros((2, 3)))
    localizer.update(scan, IDENTITY, 0.0)  # a search
    localizer.set_pose((0.01, 0.0, 0.0))
    for step in (1, 2, 3):
        localizer.update(scan, (0.0, 0.0, 0.1 * step), 0.1 * step)
    localizer.update(scan.moved((0.5, 0.5, 1.0)), None, 5.0)  # a scan that no motion explains
