"""Findings about the pose: where it was missing or doubtful, and why."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pf_localization.analysis.findings import (
    NOTE,
    PROBLEM,
    WARNING,
    Finding,
    clock_time,
    duration_text,
)
from pf_localization.analysis.incidents import MAX_ERROR, POOR_FIT, Incident, Incidents
from pf_localization.geometry.se2 import between

# The best place's mean fit: from the first on a fresh map, and below the second on another's.
FRESH_MAP_FIT, WRONG_MAP_FIT = 0.8, 0.65
SMALL_SLIP = (0.3, 0.2)  # m and rad; less is only a note
UNREPORTED = 0.5  # of the travel; wheels that report less did not merely skid
CARRIED_DISTANCE, CARRIED_ANGLE = 1.0, 0.5  # m and rad from where odometry leads
SLOW_SEARCH = 10.0  # s
CHANCE_FIT, LONGEST_BLOCKAGE = 0.25, 10.0  # a wrong place fits this well; s

_IF_CARRIED = (
    "If it was moved, publish its new pose on initialpose next time, which spares the search."
    " If not, the pose before was wrong: step back from here and watch the scan."
)
_EXTEND_MAP = "Add this area to the map with pf-localization update-map, or keep the robot out."


class Explanation(NamedTuple):
    """Incidents with the same `kind` and `advice` have one cause, and share a finding."""

    kind: str
    severity: str
    title: str
    text: str
    advice: str


def pose_findings(incidents: Incidents) -> Iterator[Finding]:
    for kind, explain in _EXPLAINERS.items():
        causes = defaultdict(list)
        for incident in incidents.largest[kind]:
            if kind == "poor_fit" and _touches_any(incident, incidents.largest["off_map"]):
                continue  # the way off the map, or back
            explanation = explain(incident)
            causes[explanation.kind, explanation.advice].append((explanation, incident))
        unlisted = incidents.counts[kind] - len(incidents.largest[kind])
        for group in sorted(causes.values(), key=len, reverse=True):
            occurrences = [incident.occurrence for _, incident in group]
            yield Finding(*group[0][0], occurrences, len(group) + unlisted)
            unlisted = 0  # the commonest cause takes those too small to be kept


def _touches_any(incident: Incident, others: list[Incident]) -> bool:
    return any(incident.occurrence.touches(other.occurrence) for other in others)


def _lost(incident: Incident) -> Explanation:
    title = f"Lost for {duration_text(incident.seconds)}"
    if incident.off_map:
        text = "The robot drove so far off the map that its uncertainty passed max_uncertainty."
        return Explanation("lost", PROBLEM, f"{title}, off the map", text, _EXTEND_MAP)
    if not incident.after:
        _, _, _, why, advice = _unsettled(incident)
        text = f"The scans stopped fitting the map here, and no pose was found again. {why}"
        return Explanation("lost", PROBLEM, title, text, advice)
    x, y, _ = incident.after.pose
    resumed = f"Tracking resumed at {clock_time(incident.end)}, at ({x:.1f}, {y:.1f})"
    distance, turn = _offset(incident)
    if distance > CARRIED_DISTANCE or turn > CARRIED_ANGLE:
        how_far, advice = _displacement(incident)
        text = f"{resumed}, {how_far}"
    else:
        text = f"{resumed}, on the same track. The view was blocked, or the map is wrong here."
        advice = "Look at the scan here. If the site has changed, run pf-localization update-map."
    return Explanation("lost", PROBLEM, title, text, advice)


def _displacement(incident: Incident) -> tuple[str, str]:
    """How far from the expected place it was found and why, and the advice."""
    distance, turn = _offset(incident)
    has_odometry = bool(incident.before and incident.before.odometry)
    expected = "where odometry led" if has_odometry else "where it was last seen"
    how_far = f"{distance:.1f} m and {math.degrees(turn):.0f}° from {expected}."
    if incident.blind_seconds:
        blind = duration_text(incident.blind_seconds)
        cause = f"It had gone {blind} without a usable scan, and strayed or was moved meanwhile."
        return f"{how_far} {cause}", "Stop the robot whenever the state is not tracking."
    if has_odometry:
        return f"{how_far} The robot was probably carried or pushed.", _IF_CARRIED
    return f"{how_far} It was carried, or moved too fast to follow without odometry.", _IF_CARRIED


def _searching(incident: Incident) -> Explanation:
    if not incident.after:
        return _unsettled(incident)
    is_slow = incident.seconds > SLOW_SEARCH
    text = "There was no pose to trust, so the map was searched."
    if is_slow:
        text += f" {_unsettled(incident).text}"
    return Explanation(
        "searching",
        WARNING if is_slow else NOTE,
        f"Found its place in {duration_text(incident.seconds)}",
        text,
        "To start at once, give --initial-pose, or initialpose on the robot.",
    )


def _unsettled(incident: Incident) -> Explanation:
    """Why a search does not end: no place fits, several do, or too little has been seen."""
    span, fit = duration_text(incident.seconds), incident.mean_fit
    best, others = incident.best_weight_sum, incident.other_weight_sum
    has_leader = best > incident.scans / 2
    if fit < (POOR_FIT if has_leader else WRONG_MAP_FIT):
        return Explanation(
            "wrong_map",
            PROBLEM,
            "The map does not show this place",
            f"In {span} of searching, even the best place matched only {fit:.0%} of the scans."
            " The map is probably of another building or floor, or ends before this place.",
            "Check that this is the right map, and that the resolution in its YAML file is"
            " right. If the robot is beyond its edge, extend the map.",
        )
    if fit < FRESH_MAP_FIT:
        return Explanation(
            "searching",
            PROBLEM,
            "No place fits well",
            f"In {span} of searching, the best place matched only {fit:.0%} of the scans: too"
            " little to be sure of. The map is out of date or of a similar building, or people"
            " block the view.",
            "Check that this is the right map. If so, give --initial-pose, or initialpose on the"
            " robot, and renew the map with pf-localization update-map.",
        )
    none_of_these = incident.scans - best - others
    if incident.rivals and others > min(best, none_of_these):
        first, second = (f"({x:.1f}, {y:.1f})" for x, y, _ in incident.rivals)
        return Explanation(
            "searching",
            PROBLEM,
            "Several places look alike",
            f"For {span} the scans fitted the map well ({fit:.0%}), but in more than one place,"
            f" such as {first} and {second}.",
            "Say which it is with --initial-pose, or initialpose on the robot. Or drive to where"
            " the places differ.",
        )
    return Explanation(
        "searching",
        PROBLEM,
        f"Searched for {span} in vain",
        f"One place fitted ({fit:.0%}), but the robot saw too little to be sure of it.",
        "Drive a few metres, or give --initial-pose.",
    )


def _off_map(incident: Incident) -> Explanation:
    ending = "It was still there when tracking or the bag ended."
    if incident.after:
        ending = f"It rejoined the map after {clock_time(incident.end)}."
    return Explanation(
        "off_map",
        WARNING,
        f"Off the map for {duration_text(incident.seconds)}",
        "Most of what the robot saw is not on the map, so it went on by its own scans, with a"
        f" growing uncertainty. {ending}",
        _EXTEND_MAP,
    )


def _slip(incident: Incident) -> Explanation:
    distance, turn = _offset(incident)
    amount = f" by {distance:.1f} m and {math.degrees(turn):.0f}°" if incident.after else ""
    is_small = incident.after and distance < SMALL_SLIP[0] and turn < SMALL_SLIP[1]
    title, cause, advice = _slip_cause(incident)
    text = (
        f"For {_length(incident)} the wheels and the scans disagreed{amount}, and the scans were"
        f" followed. {cause}"
    )
    return Explanation("slip", NOTE if is_small else WARNING, title, text, advice)


def _slip_cause(incident: Incident) -> tuple[str, str, str]:
    """A title, the cause and advice, from how much of the robot's travel the wheels reported."""
    before, after, share = incident.before, incident.after, 1.0
    if before and after and before.odometry and after.odometry:
        travel = complex(*between(before.pose, after.pose)[:2])
        if abs(travel) > SMALL_SLIP[0]:
            share = (complex(*between(before.odometry, after.odometry)[:2]) / travel).real
    if share < -UNREPORTED:
        return (
            "Odometry ran the wrong way",
            "It reported travel opposite to the robot's.",
            "Check the encoders' signs in the base's driver, also when reversing.",
        )
    if share < UNREPORTED:
        return (
            "The robot moved, but its odometry did not",
            "The encoders failed, or the robot slid or was pushed.",
            "Unless it was pushed, check the encoders, their cables and the base's driver.",
        )
    return (
        "The wheels slipped",
        "The wheels spun or skidded, or the robot was pushed.",
        "Look for a slippery floor or an obstacle here. If it happens anywhere, check the"
        " encoders and lower the acceleration limits.",
    )


def _poor_fit(incident: Incident) -> Explanation:
    if incident.mean_fit < CHANCE_FIT and incident.seconds > LONGEST_BLOCKAGE:
        return Explanation(
            "poor_fit",
            PROBLEM,
            f"The scans hardly fitted for {duration_text(incident.seconds)}",
            f"Only {incident.mean_fit:.0%} of each scan met the map's walls, as would happen"
            " anywhere. The map does not show this place as it is, or the pose is wrong.",
            "Check the map and the start pose, then step through the start of this stretch. If"
            " the pose is right, renew the map with pf-localization update-map.",
        )
    return Explanation(
        "poor_fit",
        WARNING,
        f"Poor fit for {duration_text(incident.seconds)}",
        f"Only {incident.mean_fit:.0%} of each scan met the map's walls. The view was blocked,"
        " or the map is out of date or incomplete here.",
        "Look at the scan here. People and loads need nothing; for a site that has changed, run"
        " pf-localization update-map.",
    )


def _reference(incident: Incident) -> Explanation:
    return Explanation(
        "reference",
        WARNING,
        f"Up to {incident.largest_error:.2f} m from the reference",
        f"For {_length(incident)} the tracked pose was over {MAX_ERROR} m from the"
        f" reference, with a fit of {incident.mean_fit:.0%}. One of the two is wrong.",
        "Check that the reference gives the base's pose in this map's frame, on the scans' clock."
        " If it does, step back to where the two part.",
    )


def _jump(incident: Incident) -> Explanation:
    distance, turn = _offset(incident)
    before, after = incident.before, incident.after
    if before and after and (incident.blind_seconds or not before.is_joined_to(after)):
        how_far, advice = _displacement(incident)
        return Explanation(
            "jump",
            WARNING if incident.blind_seconds else PROBLEM,
            f"Moved by {distance:.1f} m and {math.degrees(turn):.0f}°",
            f"The view changed from one scan to the next. The pose was found at once, {how_far}",
            advice,
        )
    return Explanation(
        "jump",
        WARNING,
        f"Jump of {distance:.2f} m and {math.degrees(turn):.0f}°",
        "In one scan the pose moved this much beyond the measured motion: a push, a given pose, or"
        " the correction of a drift.",
        "Step through it, and see whether the scan lies on the walls before or after.",
    )


def _length(incident: Incident) -> str:
    return "one scan" if incident.scans == 1 else duration_text(incident.seconds)


def _offset(incident: Incident) -> tuple[float, float]:
    """How far odometry was off over the incident, in m and rad."""
    x, y, turn = incident.beyond_odometry or (0.0, 0.0, 0.0)
    return math.hypot(x, y), abs(turn)


_EXPLAINERS: dict[str, Callable[[Incident], Explanation]] = {
    "lost": _lost,
    "searching": _searching,
    "off_map": _off_map,
    "slip": _slip,
    "poor_fit": _poor_fit,
    "jump": _jump,
    "reference": _reference,
}
