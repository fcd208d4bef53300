"""The one record of each scan, which the node's outputs, `scans.csv` and the analysis all read."""

from dataclasses import dataclass

from pf_localization.geometry.se2 import IDENTITY, Pose
from pf_localization.localizer.estimate import Estimate
from pf_localization.models.scan import Scan

WRONG_MOUNTING = "wrong mounting"  # a cause of a drop


@dataclass(eq=False, slots=True)
class Result:
    stamp_ns: int  # of the scan's header
    tf_stamp_ns: int  # the same instant on the odometry's clock
    arrival: float
    estimate: Estimate
    odometry: Pose | None = None  # continuous: resets are absorbed
    map_to_odom: Pose | None = None
    seconds: float = 0.0  # that the update took
    dropped: str | None = None  # the cause, if the scan was not used
    scan: Scan | None = None  # the beams that were used, each with its start
    # The lidar's own odometry at `tf_stamp_ns`. Set exactly when it is to be published.
    odom_to_base: Pose | None = None
    velocity: Pose = IDENTITY  # with it: m/s ahead, m/s to the left and rad/s
