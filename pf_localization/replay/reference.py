"""Scoring poses against a reference trajectory, as `evo_ape` does without alignment."""

import codecs
import math
from array import array
from bisect import bisect_left
from io import TextIOWrapper
from pathlib import Path

import numpy as np

from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import FloatArray, wrap_angle
from pf_localization.inputs.result import Result
from pf_localization.localizer.estimate import State
from pf_localization.paths import user_path

MAX_STAMP_DIFFERENCE = 0.01  # s; evo's default


def read_tum(path: str | Path) -> FloatArray:
    """The rows (stamp s, x, y, yaw) of a TUM file, ordered by stamp."""
    values = array("d")
    try:
        with user_path(path).open("rb") as file:
            is_utf16 = file.peek()[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)  # PowerShell's
            text = TextIOWrapper(file, "utf-16" if is_utf16 else "utf-8-sig", errors="replace")
            for number, line in enumerate(text, start=1):
                if "\0" in line:
                    raise LocalizationError(
                        f"{path} is binary, or UTF-16 with no byte order mark; save it as UTF-8"
                    )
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
        self._is_tracking = np.zeros(len(self.rows), bool)

    def score(self, result: Result) -> float | None:
        """Take a result. Returns its position error in m, if it has a pose and a reference."""
        if (pose := result.estimate.pose) is None:
            return None
        stamp, stamps = result.stamp_ns / 1e9, self._stamps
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
            self._is_tracking[index] = result.estimate.state is State.TRACKING
        return error

    def errors(self) -> dict[str, object]:
        """The statistics for summary.json. They are None if no stamp matched."""
        matched = np.isfinite(self._matches[:, 0])
        return {
            "reference": str(self.path),
            "reference_poses": len(self.rows),
            **_errors(self._matches[matched]),
            "tracking": _errors(self._matches[matched & self._is_tracking]),
            "lost": _errors(self._matches[matched & ~self._is_tracking]),
        }


def _errors(matches: FloatArray) -> dict[str, object]:
    _, position, yaw = matches.T
    return {
        "matched_poses": len(matches),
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
