"""Scoring poses against a reference trajectory, as `evo_ape` does without alignment."""

import math
from array import array
from bisect import bisect_left
from pathlib import Path

import numpy as np

from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import FloatArray, Pose, wrap_angle

MAX_STAMP_DIFFERENCE = 0.01  # s; evo's default


def read_tum(path: str | Path) -> FloatArray:
    """The rows (stamp s, x, y, yaw) of a TUM file, ordered by stamp."""
    values = array("d")
    try:
        with Path(path).expanduser().open(encoding="utf-8-sig", errors="replace") as file:
            for number, line in enumerate(file, start=1):
                if cells := line.partition("#")[0].split():
                    values.extend(_planar_row(cells, f"{path}, line {number}"))
    except OSError as error:
        raise LocalizationError(f"cannot read {path}: {error.strerror}") from None
    if not values:
        raise LocalizationError(f"{path} holds no poses")
    rows = np.frombuffer(values).reshape(-1, 4)
    return rows[np.argsort(rows[:, 0], kind="stable")]


def _planar_row(cells: list[str], place: str) -> tuple[float, float, float, float]:
    try:
        stamp, x, y, _, qx, qy, qz, qw = numbers = [float(cell) for cell in cells]
    except ValueError:
        raise LocalizationError(
            f"{place}: expected 8 numbers between spaces, 'stamp x y z qx qy qz qw'"
        ) from None
    if not all(abs(number) < 1e30 for number in numbers) or not any((qx, qy, qz, qw)):
        raise LocalizationError(f"{place}: this is not a valid pose")
    return stamp, x, y, math.atan2(2 * (qw * qz + qx * qy), qw * qw + qx * qx - qy * qy - qz * qz)


class Reference:
    """Gives each reference pose the error of the estimate that is nearest in time."""

    def __init__(self, path: str | Path) -> None:
        self.path = path
        self.rows = read_tum(path)
        self._stamps = array("d", self.rows[:, 0].tobytes())
        # For each row: the stamp difference (s), position error (m) and yaw error (rad).
        self._matches = np.full((len(self.rows), 3), math.inf)

    def score(self, stamp: float, pose: Pose) -> float | None:
        """Take an estimate. Returns its position error in m, if the reference has its stamp."""
        stamps = self._stamps
        index = bisect_left(stamps, stamp, hi=len(stamps) - 1)
        if index and stamp - stamps[index - 1] <= stamps[index] - stamp:
            index -= 1
        difference = abs(stamps[index] - stamp)
        if difference > MAX_STAMP_DIFFERENCE:
            return None
        _, x, y, yaw = self.rows[index].tolist()
        error = math.hypot(pose[0] - x, pose[1] - y)
        if difference < self._matches[index, 0]:
            self._matches[index] = difference, error, abs(wrap_angle(pose[2] - yaw))
        return error

    def errors(self) -> dict[str, object]:
        """The statistics for summary.json. They are None if no stamp matched."""
        _, position, yaw = self._matches[np.isfinite(self._matches[:, 0])].T
        return {
            "reference": str(self.path),
            "reference_poses": len(self.rows),
            "matched_poses": len(position),
            "position_m": _statistics(position),
            "yaw_rad": _statistics(yaw),
        }


def _statistics(errors: FloatArray) -> dict[str, float] | None:
    if not len(errors):
        return None
    return {
        "rmse": float(np.sqrt(np.mean(errors**2))),
        "mean": float(errors.mean()),
        "median": float(np.median(errors)),
        "p95": float(np.percentile(errors, 95)),
        "max": float(errors.max()),
    }
