"""A finding: what happened, its likeliest cause, and what to do. And the order of the list."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

PROBLEM, WARNING, NOTE = SEVERITIES = ("problem", "warning", "note")

# Faults of the set-up that can cost the pose, those that explain most first.
SENSOR_FAULTS = (
    "mounting",
    "frozen_lidar",
    "floor_in_view",
    "no_mounting",
    "slip",
    "clock_offset",
    "sweep_timing",
)
# Within a severity, causes come before their symptoms. Other kinds come last.
_ORDER = (
    *SENSOR_FAULTS,
    *("no_odometry", "wrong_map", "glass", "off_map", "lost", "searching", "map_scale"),
    *("map_changed", "poor_fit", "odometry", "jump"),
)
# These were there before the drive showed them.
_BUILT_IN = ("mounting", "floor_in_view", "no_mounting")
# As warnings, these are allowed for from the moment that they are found.
_CORRECTED = ("mounting", "clock_offset", "sweep_timing")
# What these say rests on the lidar being where TF says.
_NEEDS_MOUNTING = (
    *("wrong_map", "glass", "off_map", "searching", "map_scale", "map_changed"),
    *("slip", "odometry", "poor_fit", "jump", "pose_refused"),
)


class Occurrence(NamedTuple):
    """When, in s after the bag's start, and where in the map frame, if that is known."""

    start_s: float
    end_s: float
    x: float | None = None
    y: float | None = None

    @classmethod
    def at(cls, start: float, end: float, place: Sequence[float] | None) -> "Occurrence":
        position = () if place is None else place[:2]
        return cls(*(round(float(value), 3) for value in (start, end, *position)))

    def touches(self, other: "Occurrence", slack: float = 2.0) -> bool:
        """Whether the two overlap in time, or are within `slack` s of it."""
        return self.start_s - slack <= other.end_s and other.start_s <= self.end_s + slack


@dataclass(frozen=True)
class Finding:
    kind: str
    severity: str
    title: str
    text: str  # what happened, and the likeliest cause
    advice: str
    occurrences: Sequence[Occurrence]  # the worst first; `text` is about that one
    count: int = 1  # of occurrences, of which only the worst are kept

    def as_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "severity": self.severity,
            **self.occurrences[0]._asdict(),
            "title": self.title,
            "text": self.text,
            "advice": self.advice,
            "count": self.count,
            "occurrences": [each._asdict() for each in self.occurrences],
        }


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    """By severity, then causes before symptoms, then in order of time."""

    def rank(finding: Finding) -> tuple[int, int]:
        order = _ORDER.index(finding.kind) if finding.kind in _ORDER else len(_ORDER)
        return SEVERITIES.index(finding.severity), order

    return sorted(findings, key=rank)


def blame_sensor_faults(findings: Iterable[Finding]) -> list[Finding]:
    """Make a problem of each sensor fault that may have cost the pose, and point there."""
    findings = worst_first(findings)
    if any(each.kind == "mounting" and each.severity == PROBLEM for each in findings):
        findings = [each for each in findings if each.kind not in _NEEDS_MOUNTING]
    for index, symptom in enumerate(findings):
        if symptom.severity != PROBLEM or symptom.kind not in ("lost", "searching", "wrong_map"):
            continue
        for other, fault in enumerate(findings):
            if fault.kind in SENSOR_FAULTS and _may_explain(fault, symptom):
                findings[other] = replace(fault, severity=PROBLEM)
                advice = f"First mend “{fault.title}”, which may be the cause. {symptom.advice}"
                findings[index] = replace(symptom, advice=advice)
                break
    return findings


def _may_explain(fault: Finding, symptom: Finding) -> bool:
    began = symptom.occurrences[0].start_s
    if fault.kind in _CORRECTED and fault.severity == WARNING:
        found_at = min(each.start_s for each in fault.occurrences)
        return symptom.kind == "lost" and began <= found_at
    return fault.severity != NOTE and any(
        fault.kind in _BUILT_IN or each.touches(Occurrence(began, began))
        for each in fault.occurrences
    )


def clock_time(seconds: float) -> str:
    """A time as a player shows it: 0:07.5, 12:00.0 or 2:07:46.0."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    return f"{f'{hours}:{minutes:02d}' if hours else minutes}:{tenths / 10:04.1f}"


def duration_text(seconds: float) -> str:
    """A length of time: 7.5 s, 12 min or 2.1 h."""
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
