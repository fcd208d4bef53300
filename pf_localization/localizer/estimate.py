"""What the localizer says about one scan."""

from dataclasses import dataclass, field
from enum import Enum

import numpy as np

from pf_localization.geometry.se2 import FloatArray, Pose
from pf_localization.models.motion.lidar_odometry import ScanMotion
from pf_localization.smc.particles import Particles


class State(str, Enum):
    WAITING = "waiting"  # the map, scans or odometry are missing or have stopped
    SEARCHING = "searching"  # no pose to trust, and no single place fits yet
    TRACKING = "tracking"  # one place fits
    LOST = "lost"  # the scans contradict the map here; a search is running


@dataclass(frozen=True, eq=False)
class Estimate:
    state: State
    pose: Pose | None = None  # of the base in the map frame; set exactly when it is to be published
    covariance: FloatArray | None = None  # (3, 3) over x, y, yaw; set with the pose
    fit: float | None = None  # the share of the scan that ends on the map's walls
    ess: float | None = None  # effective sample size, before any resampling
    resampled: bool = False
    particles: Particles | None = None  # states are (N, 3) poses in the map frame
    points: FloatArray = field(default_factory=lambda: np.empty((0, 2)))  # scan, in the base frame
    candidates: tuple[Pose, ...] = ()  # the places that a search is deciding between, best first
    candidate_weights: tuple[float, ...] = ()  # their shares; the rest is "none of these"
    off_map: bool = False  # whether most of what the robot sees is unknown to the map
    slipping: bool = False  # whether the wheels disagree with the scans
    scan_motion: ScanMotion | None = None  # the robot's motion by its own scans and wheels


@dataclass(frozen=True, eq=False)
class Memory:
    """What a robot remembers over a restart: where it was, and what it saw from there."""

    pose: Pose
    points: FloatArray  # (M, 2) scan ends in the base frame
    map_fingerprint: str
