"""What happened in a run, in plain words."""

import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pf_localization.geometry.se2 import between, wrap_angle
from pf_localization.report.events import Event, Events, Leg
from pf_localization.report.map_changes import BLOCK, MapChange
from pf_localization.report.recording import Frame

PROBLEM, WARNING, NOTE = LEVELS = ("problem", "warning", "note")
MAX_MAP_CHANGES = 6
MIN_LEGS = 5
# Odometry that is off by more than this deserves calibrating.
SCALE_TOLERANCE, TURN_TOLERANCE, VEER_TOLERANCE = 0.03, 0.05, math.radians(1.0)  # -, -, rad/m


class Finding(NamedTuple):
    level: str
    title: str
    text: str
    time: float | None = None  # s after the bag's start
    place: Sequence[float] | None = None  # x and y, map frame


def list_findings(
    events: Events, frames: list[Frame], changes: list[MapChange], summary: Mapping[str, Any]
) -> list[Finding]:
    """All findings, the gravest first and then in order of time."""
    events.finish()
    found = [
        *_untracked_stretches(events),
        *_doubtful_tracking(events),
        *_pauses(events, summary),
        *_input_faults(events, frames, summary),
        *_odometry(events.legs.items),
        *_map_changes(changes),
        *_other_localizer(frames),
    ]
    return sorted(found, key=lambda finding: (LEVELS.index(finding.level), finding.time or 0.0))


def _untracked_stretches(events: Events) -> Iterator[Finding]:
    stretches = [(kind, event) for kind in ("lost", "searching") for event in events.largest[kind]]
    for kind, event in stretches:
        span = f"{event.end - event.start:.1f} s"
        if kind == "lost":
            text = f"The scans stopped fitting the map here. {_outcome(event)}"
            yield Finding(PROBLEM, f"Lost for {span}", text, event.start, event.pose)
        elif event.resumed:
            text = f"There was no pose to trust, so the whole map was searched. {_outcome(event)}"
            yield Finding(NOTE, f"Found its place in {span}", text, event.start, event.resumed)
        else:
            text = (
                "No single place fitted the scans. Check that this is the right map. If several"
                " places look alike, --initial-pose has to name the right one."
            )
            yield Finding(PROBLEM, f"Searched for {span} in vain", text, event.start, event.pose)
    yield from _left_out(events, "lost", PROBLEM, "lost stretches")


def _outcome(event: Event) -> str:
    if not event.resumed:
        return "No pose was found again before the end."
    x, y, _ = event.resumed
    text = f"Tracking began at {event.end:.1f} s, at ({x:.1f}, {y:.1f})"
    if event.pose:
        text += f", {math.dist(event.pose[:2], (x, y)):.1f} m from the last good pose"
    return text + "."


def _doubtful_tracking(events: Events) -> Iterator[Finding]:
    for poor in events.largest["poor fit"]:
        text = (
            "Only about half of each scan, or less, met the map's walls. The view was blocked,"
            " the map is out of date, or the pose is wrong: look at the scan here."
        )
        yield Finding(WARNING, f"Poor fit for {poor.size:.1f} s", text, poor.start, poor.pose)
    yield from _left_out(events, "poor fit", WARNING, "stretches of poor fit")
    for jump in events.largest["jump"]:
        title = f"Jump of {jump.size:.2f} m and {abs(math.degrees(jump.turn)):.0f}°"
        text = "In one scan the pose moved this much beyond odometry: a slip, a push or a new pose."
        yield Finding(WARNING, title, text, jump.start, jump.pose)
    yield from _left_out(events, "jump", WARNING, "jumps")


def _pauses(events: Events, summary: Mapping[str, Any]) -> Iterator[Finding]:
    gaps = sorted(events.largest["gap"], key=lambda gap: -gap.size)
    period = (summary["duration_s"] - sum(gap.size for gap in gaps)) / summary["scans"]
    if not (gaps := [gap for gap in gaps if gap.size > 10 * period]):
        return
    longest, *others = gaps
    text = f"The lidar or the recorder paused. Scans usually come every {period:.2g} s."
    if others:
        listed = ", ".join(f"{gap.size:.1f} s at {gap.start:.0f} s" for gap in others)
        text += f" The next longest pauses: {listed}."
    yield Finding(WARNING, f"No scan for {longest.size:.1f} s", text, longest.start, longest.pose)


def _left_out(events: Events, kind: str, level: str, plural: str) -> Iterator[Finding]:
    if more := events.counts[kind] - len(events.largest[kind]):
        yield Finding(level, f"{more} more {plural}", "Only the largest are listed.")


def _input_faults(
    events: Events, frames: list[Frame], summary: Mapping[str, Any]
) -> Iterator[Finding]:
    for text in summary["warnings"]:
        yield Finding(WARNING, "Damaged recording", f"{text}.")
    for cause, event in events.first_drops.items():
        count = summary["dropped"][cause]
        yield Finding(
            WARNING if count > 0.01 * summary["scans"] else NOTE,
            f"{count} scan{'s' * (count > 1)} dropped",
            f"Cause: {cause.replace('_', ' ')}. The last was at {event.end:.1f} s.",
            event.start,
            event.pose or _place_at(frames, event.start),
        )
    told = set()
    for notice in summary["notices"]:
        if (kind := notice["kind"]) not in told:
            told.add(kind)
            level, time = NOTE if notice["level"] == "info" else WARNING, notice["time_s"]
            title = kind.partition(":")[0].replace("_", " ").capitalize()
            text = f"{notice['text'][:1].upper()}{notice['text'][1:]}."
            yield Finding(level, title, text, time, _place_at(frames, time))


def _place_at(frames: list[Frame], time: float) -> Sequence[float] | None:
    placed = (frame.sample for frame in frames if frame.sample.pose)
    nearest = min(placed, key=lambda sample: abs(sample.time - time), default=None)
    return nearest and nearest.pose


def _odometry(legs: list[Leg]) -> Iterator[Finding]:
    """Odometry's steady errors. Medians, so that slips do not count."""
    distances = [(math.hypot(*leg.by_scans[:2]), leg) for leg in legs]
    straight = [(far, leg) for far, leg in distances if far > 0.5 and abs(leg.by_scans[2]) < 0.3]
    turning = [leg for leg in legs if abs(leg.by_scans[2]) > 0.5]
    parts, is_off, veer = [], False, 0.0
    if len(straight) >= MIN_LEGS:
        scale = statistics.median(math.hypot(*leg.by_odometry[:2]) / d for d, leg in straight) - 1
        veer = statistics.median(_turn_error(leg) / d * _direction(leg) for d, leg in straight)
        parts.append(f"reads distances {abs(scale):.1%} too {'long' if scale > 0 else 'short'}")
        parts.append(
            f"veers {abs(math.degrees(veer)):.2f}° a metre to the {'left' if veer > 0 else 'right'}"
        )
        is_off = abs(scale) > SCALE_TOLERANCE or abs(veer) > VEER_TOLERANCE
    if len(turning) >= MIN_LEGS:
        turn = statistics.median(
            (_turn_error(leg) - veer * leg.by_scans[0]) / leg.by_scans[2] for leg in turning
        )
        parts.append(f"reads turns {abs(turn):.1%} too {'large' if turn > 0 else 'small'}")
        is_off |= abs(turn) > TURN_TOLERANCE
    if not parts:
        return
    worst = max(legs, key=_miss)
    text = (
        f"It {'; '.join(parts)}. Its worst stretch is here:"
        f" {_miss(worst):.2f} m and {abs(math.degrees(_turn_error(worst))):.0f}° off"
        f" over {math.hypot(*worst.by_scans[:2]):.1f} m."
    )
    if is_off:
        text += " Check the wheel radii and their separation."
    level, verb = (WARNING, "disagrees") if is_off or _miss(worst) > 0.5 else (NOTE, "agrees")
    yield Finding(level, f"Odometry {verb} with the scans", text, worst.time, worst.pose)


def _turn_error(leg: Leg) -> float:
    return wrap_angle(leg.by_odometry[2] - leg.by_scans[2])


def _direction(leg: Leg) -> float:
    return math.copysign(1.0, leg.by_scans[0])


def _miss(leg: Leg) -> float:
    return math.hypot(*between(leg.by_scans, leg.by_odometry)[:2])


def _map_changes(changes: list[MapChange]) -> Iterator[Finding]:
    for change in changes[:MAX_MAP_CHANGES]:
        size = f"{math.hypot(*(np.ptp(change.centres, axis=0) + BLOCK)):.1f} m across"
        if change.kind == "new":
            text = f"The map lacks something {size} that stands here."
        else:
            text = f"Beams pass through something {size} on the map: gone, opened or glass."
        place = change.centres.mean(axis=0).tolist()
        yield Finding(WARNING, "The map is out of date", text, change.time, place)
    if (more := len(changes) - MAX_MAP_CHANGES) > 0:
        yield Finding(NOTE, f"{more} smaller changes to the map", "All are marked on the map.")


def _other_localizer(frames: list[Frame]) -> Iterator[Finding]:
    both = [
        (math.dist(sample.pose[:2], sample.other_pose[:2]), sample.fit, other_fit, sample)
        for sample, other_fit, *_ in frames
        if sample.pose and sample.other_pose and sample.fit is not None and other_fit is not None
    ]
    if not both:
        return
    distances, ours, theirs, samples = zip(*both, strict=True)
    farthest = samples[distances.index(max(distances))]
    text = (
        f"The scans fit its poses {statistics.fmean(theirs):.0%} on average, and ours"
        f" {statistics.fmean(ours):.0%}. The two are typically {statistics.median(distances):.2f} m"
        f" apart, and most here: {max(distances):.2f} m."
    )
    level, verb = (WARNING, "disagrees") if max(distances) > 0.5 else (NOTE, "agrees")
    yield Finding(level, f"The bag's own localizer {verb}", text, farthest.time, farthest.pose)
