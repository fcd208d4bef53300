"""How well a live localizer did on a simulated drive."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import FloatArray, Pose

LEAST_SHARE_LOCALIZED = 0.5  # of the scans; with fewer, a small error says little


@dataclass(frozen=True)
class Score:
    """The published poses beside the true ones, a row for each scan that got a pose."""

    scans: int
    stamps: list[int]  # ns
    times: FloatArray  # s since the first scan
    estimated: FloatArray
    true: FloatArray

    @classmethod
    def of(cls, published: Mapping[int, Pose], truth: Mapping[int, Pose]) -> "Score":
        """Pair poses by their stamps in ns. `truth` has one for every scan."""
        stamps = sorted(published.keys() & truth.keys())
        if not stamps:
            raise LocalizationError(f"the localizer published no pose in {len(truth)} scans")
        return cls(
            len(truth),
            stamps,
            (np.array(stamps) - min(truth)) / 1e9,
            np.array([published[stamp] for stamp in stamps]),
            np.array([truth[stamp] for stamp in stamps]),
        )

    @property
    def errors(self) -> FloatArray:
        """Distances from the truth, in m."""
        return np.asarray(np.linalg.norm((self.estimated - self.true)[:, :2], axis=1))

    @property
    def rmse(self) -> float:
        """Of the position, in m."""
        return float(np.sqrt(np.mean(self.errors**2)))

    def describe(self) -> str:
        """Two lines for a person."""
        turns = np.angle(np.exp(1j * (self.estimated - self.true)[:, 2]), deg=True)
        return (
            f"Localized {len(self.times)} of {self.scans} scans,"
            f" the first after {self.times[0]:.1f} s.\n"
            f"Error against ground truth: RMSE {self.rmse:.4f} m and"
            f" {np.sqrt(np.mean(turns**2)):.2f}°, at worst {self.errors.max():.4f} m."
        )

    def check(self, most_rmse: float) -> None:
        """Raise LocalizationError unless most scans got a pose, within `most_rmse` m."""
        if len(self.times) < LEAST_SHARE_LOCALIZED * self.scans:
            raise LocalizationError(f"only {len(self.times)} of {self.scans} scans got a pose")
        if not self.rmse <= most_rmse:
            raise LocalizationError(f"the RMSE of {self.rmse:.3f} m is over {most_rmse:g} m")
