"""Telling the lidar's own odometry, as it comes back on TF and on its topic, from a driver's."""

from pf_localization.geometry import se3
from pf_localization.geometry.se2 import Pose, is_near

REMEMBERED = 1000  # poses; more than any subscription queues
ROUNDING = 1e-6  # m and rad


class Echoes:
    def __init__(self) -> None:
        self._sent: dict[int, list[Pose]] = {}  # by stamp, which two lidars may share

    def expect(self, stamp_ns: int, pose: Pose) -> None:
        self._sent.setdefault(stamp_ns, []).append(pose)
        if len(self._sent) > REMEMBERED:
            del self._sent[next(iter(self._sent))]

    def is_echo(self, stamp_ns: int, transform: se3.Transform) -> bool:
        return stamp_ns in self._sent and any(
            is_near(pose, se3.to_plane(transform), ROUNDING, ROUNDING)
            for pose in self._sent[stamp_ns]
        )
