"""The counts and timings of summary.json."""

import math
from collections import Counter
from typing import Any

from pf_localization.inputs.notices import Notice
from pf_localization.inputs.pipeline import Result
from pf_localization.localizer.estimate import State

FORMAT_VERSION = 1
_NOTICES_OF_A_KIND = 5
_BINS_PER_OCTAVE = 16  # update times go into a histogram, which is good to 2% and does not grow


class Tally:
    """Counts what happens to the scans. Its times are seconds after `zero`, the bag's start."""

    def __init__(self, zero: float) -> None:
        self.zero = zero
        self.states: Counter[str] = Counter({state.value: 0 for state in State})
        self.dropped: Counter[str] = Counter()
        self.notices: list[dict[str, Any]] = []
        self._notice_counts: Counter[str] = Counter()
        self._poses = 0
        self._last_pose: tuple[float, ...] | None = None
        self._last_state = State.WAITING
        self._update_bins: Counter[int] = Counter()
        self._update_seconds = self._slowest = 0.0

    def add(self, result: Result) -> None:
        self.states[result.estimate.state.value] += 1
        if result.dropped:
            self.dropped[result.dropped] += 1
            return
        self._last_state = result.estimate.state
        if result.estimate.pose is not None:
            self._poses += 1
            self._last_pose = result.estimate.pose
        self._update_seconds += result.seconds
        self._slowest = max(self._slowest, result.seconds)
        self._update_bins[round(math.log2(result.seconds + 1e-9) * _BINS_PER_OCTAVE)] += 1

    def note(self, notice: Notice) -> None:
        """Keep the first few of each kind of the pipeline's notices."""
        self._notice_counts[notice.kind] += 1
        if self._notice_counts[notice.kind] <= _NOTICES_OF_A_KIND:
            time = round(max(notice.time - self.zero, 0.0), 3)
            self.notices.append(
                {"time_s": time, "level": notice.level, "kind": notice.kind, "text": notice.text}
            )

    def counts(self) -> dict[str, Any]:
        return {
            "scans": self.states.total(),
            "poses": self._poses,
            "states": dict(self.states),
            "dropped": dict(self.dropped),
            "last_state": self._last_state.value,
            "last_pose": self._last_pose and [float(value) for value in self._last_pose],
        }

    def timing(self, wall_seconds: float) -> dict[str, Any]:
        updates = {
            "mean": self._update_seconds / self._update_bins.total(),
            "median": self._update_quantile(0.5),
            "p95": self._update_quantile(0.95),
            "max": self._slowest,
        }
        return {
            "wall_s": round(wall_seconds, 3),
            "update_ms": {name: round(seconds * 1e3, 4) for name, seconds in updates.items()},
        }

    def _update_quantile(self, share: float) -> float:
        left = share * self._update_bins.total()
        for index in sorted(self._update_bins):
            if (left := left - self._update_bins[index]) <= 0:
                break
        return min(2 ** (index / _BINS_PER_OCTAVE), self._slowest)
