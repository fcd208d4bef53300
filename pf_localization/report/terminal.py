"""A replay's summary in words: the command's last lines, some of which the page repeats."""

import math
from collections.abc import Mapping
from typing import Any

from pf_localization.analysis.findings import NOTE, clock_time, counted
from pf_localization.errors import printable

Summary = Mapping[str, Any]


def describe(summary: Summary) -> str:
    """A summary in a few lines, with each finding that is more than a note."""
    topics, timing = summary["topics"], summary["timing"]
    lines = [
        f"Lidar: {', '.join(topics['scans'] + topics['clouds'])}."
        f" Odometry: {describe_odometry(summary)}. Map: {summary['map']}",
        f"{summary['scans']} scans over {summary['duration_s']:.1f} s:"
        f" {_listed(summary['states'])}. Took {timing['wall_s']:.1f} s.",
    ]
    if summary["last_pose"]:
        x, y, yaw = summary["last_pose"]
        lines.append(
            f"Last pose: x {x:.3f} m, y {y:.3f} m, yaw {yaw:.3f} rad; ends {summary['last_state']}"
        )
    else:
        lines.append("No pose was found.")
    if summary["dropped"]:
        lines.append(f"Dropped: {_listed(summary['dropped'])}")
    lines += describe_errors(summary)
    for finding in summary["findings"]:
        if finding["severity"] != NOTE:
            lines += _describe_finding(finding)
    return "\n".join(map(printable, lines))


def describe_odometry(summary: Summary) -> str:
    if summary["odometry_source"] is None:
        return "none"
    topic = summary["topics"]["tf" if summary["odometry_source"] == "tf" else "odometry"]
    return f"{topic}, {summary['frames']['odom']} to {summary['frames']['base']}"


def describe_calibration(summary: Summary) -> list[str]:
    """What the drive showed of each sensor, also where that is no fault."""
    found: dict[str, list[str]] = {}
    for frame, lidar in summary["calibration"]["lidars"].items():
        parts = found[frame] = []
        if (offset := lidar["clock_offset_s"]) is not None:
            parts.append(f"stamps {abs(offset) * 1e3:.0f} ms {'early' if offset < 0 else 'late'}")
        if lidar["mounting"]:
            parts.append("at x {:.3f} m, y {:.3f} m, yaw {:.4f} rad".format(*lidar["mounting"]))
    odometry = summary["calibration"]["odometry"] or {}
    words = {
        "scale": "distance × {:.3f}",
        "turn_scale": "turn × {:.3f}",
        "veer_rad_per_m": "veer {:.4f} rad/m",
    }
    wheels = [text.format(odometry[k]) for k, text in words.items() if odometry.get(k) is not None]
    sensors = [*found.items(), ("Odometry", wheels)]
    return [f"{name}: {'; '.join(parts)}" for name, parts in sensors if parts]


def describe_errors(summary: Summary) -> list[str]:
    """The error while tracking and, apart from it, that of the poses sent while lost."""
    if not (errors := summary["errors"]):
        return []
    if not errors["matched_poses"]:
        if not summary["poses"]:
            return ["Not scored, as there is no pose."]
        return [f"Not scored: no stamp in {errors['reference']} is within 10 ms of a pose's."]
    lines, tracking, lost = [], errors["tracking"], errors["lost"]
    if position := tracking["position_m"]:
        lines.append(
            f"Accuracy while tracking: {position['rmse'] * 1e3:.1f} mm RMSE,"
            f" {position['max'] * 1e3:.1f} mm at most,"
            f" {math.degrees(tracking['yaw_rad']['rmse']):.2f} deg RMSE,"
            f" at {tracking['matched_poses']} of {errors['reference_poses']} reference poses"
        )
    if position := lost["position_m"]:
        poses = counted(lost["matched_poses"], "pose")
        lines.append(f"While lost: {poses}, up to {position['max']:.2f} m off")
    return lines


def _describe_finding(finding: dict[str, Any]) -> list[str]:
    repeats = f" (the worst of {finding['count']})" if finding["count"] > 1 else ""
    when = clock_time(finding["start_s"])
    return [
        f"{finding['severity'].capitalize()} at {when}: {finding['title']}{repeats}",
        f"  {finding['text']} {finding['advice']}",
    ]


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items() if count)
