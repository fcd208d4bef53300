"""Findings about the inputs: the pipeline's notices, dropped scans, pauses and damage."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pf_localization.analysis.findings import (
    NOTE,
    PROBLEM,
    WARNING,
    Finding,
    Occurrence,
    counted,
    duration_text,
)
from pf_localization.analysis.incidents import MAX_OF_A_KIND, Incidents
from pf_localization.geometry.se2 import Pose
from pf_localization.inputs.notices import REPEAT_AFTER, Notice

DROPPED_SHARE = 0.01  # of the scans; fewer are only a note
SAME_STRETCH = 1.2 * REPEAT_AFTER  # s; a notice is repeated no sooner than that
PASSER_BY = 10.0  # s for which a person may walk alongside, and seem a part of the robot
PAUSE_PERIODS = 10  # scan periods without a scan

_SEVERITIES = {"info": NOTE, "warning": WARNING, "error": PROBLEM}
_LEVELS = tuple(_SEVERITIES)
_TOLD_BY_INCIDENTS = ("off_map", "slip")  # which have each stretch's own time and place
# Known better as the drive goes on.
_ESTIMATED = ("mounting", "clock_offset", "sweep_timing", "odometry", "no_odometry")
# A title and advice for each kind of notice. The notice's own text has the values.
_NOTICES = {
    "mounting": (
        "The lidar is not mounted as TF says",
        "Correct the lidar's joint in the URDF, or its static transform. Costmaps use it too.",
    ),
    "no_mounting": (
        "TF has no mounting for the lidar",
        "Publish the transform from the base to the lidar, with robot_state_publisher or"
        " static_transform_publisher, and record /tf_static in the bag.",
    ),
    "clock_offset": (
        "The lidar's clock is off",
        "Synchronize the computers' clocks, or set the time offset in the lidar's driver.",
    ),
    "sweep_timing": (
        "The lidar's sweep is not timed as its messages say",
        "Have the driver stamp the first beam, and give time_increment its true sign and size.",
    ),
    "beam_timing": (
        "The lidar's beam times are impossible",
        "Correct time_increment and scan_time in the driver, so that scans can be de-skewed.",
    ),
    "frozen_lidar": (
        "The lidar froze",
        "Have the driver stop rather than repeat its last scan, as the costmaps believe it.",
    ),
    "floor_in_view": (
        "The lidar sees the floor, or something that travels with it",
        "Level the lidar, or put its tilt in the URDF. Filter out parts of the robot and its load.",
    ),
    "lidar_left_out": (
        "One lidar was left out",
        "If it is at another height than the map was made at, nothing needs doing. If not, check"
        " its mounting.",
    ),
    "no_returns": (
        "Scans without returns",
        "Check that the lidar is not covered, and laser_min_range and laser_max_range.",
    ),
    "no_odometry": (
        "There is no odometry",
        "If the robot does have odometry, record /tf or its odometry topic in the bag.",
    ),
    "odometry": (
        "Odometry disagrees with the scans",
        "Check the wheel radii, their separation and the encoders' signs in the base's driver.",
    ),
    "odometry_jump": (
        "Odometry jumped",
        "Find what resets it, such as a restart of the base's driver. Nav2's controller jumps too.",
    ),
    "odometry_flicker": ("Odometry has two sources", "Let only one node publish odom → base."),
    "two_parents": ("A TF frame has two parents", "Let only one node publish each frame."),
    "clock_jump": (
        "The clock jumped back",
        "Let the clock be set before the robot starts, and record each run in a bag of its own.",
    ),
    "map_yaw": (
        "The map's origin is turned",
        "Turn the map's image instead, and set the origin's yaw to 0.",
    ),
    "pose_refused": (
        "A given pose was refused",
        "Check that it is in the map's frame, in metres and radians, and meant for this map.",
    ),
    "bad_message": ("Bad messages were skipped", "Correct the node that publishes them."),
}
_DROP_ADVICE = {
    "no odometry": "Check that odometry runs whenever the lidar does, on the same clock.",
    "no map": "Give --map, or have the map published before the scans.",
    "bad message": "Correct the lidar's driver.",
}
_DROPPED_BY_FAULT = ("frozen lidar", "wrong mounting")  # which have findings of their own
_STAMP_ADVICE = "Check the lidar's driver, and the clock that stamps its scans."


@dataclass
class _Stretch:
    start: float
    end: float
    pose: Pose | None  # the last one tracked before it


@dataclass
class _Repeated:
    """Something that came up `times` times, in `count` stretches, of which the longest are kept."""

    times: int = 0
    count: int = 0
    stretches: list[_Stretch] = field(default_factory=list)

    def add(self, time: float, pose: Pose | None) -> None:
        self.times += 1
        if self.stretches and time - self.stretches[-1].end <= SAME_STRETCH:
            self.stretches[-1].end = max(time, self.stretches[-1].end)
        else:
            self.stretches = [*self._longest()[: MAX_OF_A_KIND - 1], _Stretch(time, time, pose)]
            self.count += 1

    def occurrences(self) -> list[Occurrence]:
        return [Occurrence.at(each.start, each.end, each.pose) for each in self._longest()]

    def _longest(self) -> list[_Stretch]:
        return sorted(self.stretches, key=lambda each: each.start - each.end)


class InputFaults:
    """Collects each fault once, however often it shows. Times are s after the bag's start."""

    def __init__(self) -> None:
        self._notices: dict[str, tuple[Notice, _Repeated]] = {}  # by kind and frame
        self._drops: dict[str, _Repeated] = {}  # by cause
        self._lasts: dict[str, bool] = {}  # of each lasting fault, whether it still does

    def set_lasting(self, time: float, faults: Sequence[Notice], pose: Pose | None) -> None:
        """Take the faults that last at a scan."""
        self._lasts = dict.fromkeys(self._lasts, False)
        for fault in faults:
            self._lasts[fault.kind] = True
            self.add_notice(time, fault, pose)

    def add_notice(self, time: float, notice: Notice, pose: Pose | None) -> None:
        kept, seen = self._notices.get(notice.kind) or (notice, _Repeated())
        seen.add(time, pose)
        # Of the gravest, the latest has the best estimate.
        is_milder = _LEVELS.index(notice.level) < _LEVELS.index(kept.level)
        self._notices[notice.kind] = kept if is_milder else notice, seen

    def add_drop(self, time: float, cause: str, pose: Pose | None) -> None:
        if cause not in _DROPPED_BY_FAULT:
            self._drops.setdefault(cause, _Repeated()).add(time, pose)

    def findings(self, scans: int) -> Iterator[Finding]:
        for notice, seen in self._notices.values():
            if notice.kind.partition(":")[0] not in _TOLD_BY_INCIDENTS:
                yield _notice_finding(notice, seen, self._lasts.get(notice.kind, True))
        for cause, seen in self._drops.items():
            yield Finding(
                "dropped_scans",
                WARNING if seen.times > DROPPED_SHARE * scans else NOTE,
                f"{counted(seen.times, 'scan')} dropped",
                f"Cause: {cause}.",
                _DROP_ADVICE.get(cause, _STAMP_ADVICE),
                seen.occurrences(),
                seen.count,
            )


def _notice_finding(notice: Notice, seen: _Repeated, lasts: bool) -> Finding:
    kind, severity = notice.kind.partition(":")[0], _SEVERITIES[notice.level]
    title, advice = _NOTICES.get(kind, (kind.replace("_", " ").capitalize(), ""))
    text, occurrences = f"{notice.text[:1].upper()}{notice.text[1:]}.", seen.occurrences()
    is_brief = occurrences[0].end_s - occurrences[0].start_s < PASSER_BY
    may_be_mistaken = kind in _ESTIMATED or (kind == "floor_in_view" and is_brief)
    if may_be_mistaken and not lasts and severity == WARNING:
        severity, text = NOTE, f"It seemed so for a while, but not by the end. {text}"
        advice = "Change nothing unless another drive shows it too."
    return Finding(kind, severity, title, text, advice, occurrences, seen.count)


def pause_findings(incidents: Incidents, seconds: float, scans: int) -> Iterator[Finding]:
    """Pauses that are long for this lidar, which sent `scans` in `seconds`."""
    pauses = incidents.largest["pause"]
    period = (seconds - sum(pause.seconds for pause in pauses)) / scans
    if long := [pause for pause in pauses if pause.seconds > PAUSE_PERIODS * period]:
        yield Finding(
            "pause",
            WARNING,
            f"No scan for {duration_text(long[0].seconds)}",
            f"The lidar or the recorder paused. Scans usually come every {period:.2g} s.",
            "If other topics went on, check the lidar's link and driver; if not, the recorder.",
            [pause.occurrence for pause in long],
            incidents.counts["pause"] if long == pauses else len(long),
        )


def damage_findings(warnings: Sequence[str], whole_run: Occurrence) -> Iterator[Finding]:
    if warnings:
        yield Finding(
            "damaged_bag",
            WARNING,
            "The recording is damaged",
            f"{'; '.join(warnings)}.",
            "Copy the bag again, and stop the recorder before the power goes.",
            [whole_run],
        )
