"""The counts and timings of summary.json, and the few lines that the command prints."""

import math
from collections import Counter
from typing import Any

from pf_localization.analysis.findings import NOTE, clock_time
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


def describe(summary: dict[str, Any]) -> str:
    """A summary in a few lines, for a terminal."""
    topics, frames, timing = summary["topics"], summary["frames"], summary["timing"]
    odometry = topics["tf" if summary["odometry_source"] == "tf" else "odometry"]
    lines = [
        f"Lidar: {', '.join(topics['scans'] + topics['clouds'])}."
        f" Odometry: {odometry}, {frames['odom']} to {frames['base']}. Map: {summary['map']}",
        f"{summary['scans']} scans over {summary['duration_s']:.1f} s:"
        f" {_listed(summary['states'])}. Took {timing['wall_s']:.1f} s.",
    ]
    if summary["dropped"]:
        lines.append(f"Dropped: {_listed(summary['dropped'])}")
    if summary["last_pose"]:
        x, y, yaw = summary["last_pose"]
        lines.append(
            f"Last pose: x {x:.3f} m, y {y:.3f} m, yaw {yaw:.3f} rad; ends {summary['last_state']}"
        )
    else:
        lines.append("No pose was found.")
    if errors := summary["errors"]:
        lines.append(_describe_errors(errors))
    for finding in summary["findings"]:
        if finding["severity"] != NOTE:
            lines += _describe_finding(finding)
    # Names from a bag must not act as terminal commands.
    return "\n".join("".join(c if c.isprintable() else "?" for c in line) for line in lines)


def _describe_finding(finding: dict[str, Any]) -> list[str]:
    repeats = f" (the worst of {finding['count']})" if finding["count"] > 1 else ""
    when = clock_time(finding["start_s"])
    return [
        f"{finding['severity'].capitalize()} at {when}: {finding['title']}{repeats}",
        f"  {finding['text']} {finding['advice']}",
    ]


def _describe_errors(errors: dict[str, Any]) -> str:
    if not errors["matched_poses"]:
        return f"Not scored: no stamp in {errors['reference']} is within 10 ms of a pose's."
    position = errors["position_m"]
    return (
        f"Accuracy: {position['rmse'] * 1e3:.1f} mm RMSE, {position['max'] * 1e3:.1f} mm at most,"
        f" {math.degrees(errors['yaw_rad']['rmse']):.2f} deg RMSE,"
        f" at {errors['matched_poses']} of {errors['reference_poses']} reference poses"
    )


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items() if count)
