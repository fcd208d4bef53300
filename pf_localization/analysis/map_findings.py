"""Findings about the map: what has come, what has gone, and what is glass."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from pf_localization.analysis.findings import WARNING, Finding, Occurrence
from pf_localization.analysis.incidents import MAX_OF_A_KIND
from pf_localization.analysis.map_changes.changes import BLOCK, MapChange

_UPDATE = "If the change is to stay, draw it into the map with pf-localization update-map."
# For each kind of change: the finding's kind, its title, its text and its advice.
_WORDS = {
    "glass": (
        "glass",
        "The lidar sees through a wall of the map",
        "Most beams pass through a wall {} long, and a few return from it: it is probably glass."
        " What lies behind it lowers the fit, unless the map shows that too.",
        "Keep the wall, as the planner needs it. To improve the fit, map what is behind it, or"
        " put an opaque strip on the glass at the lidar's height.",
    ),
    "new": (
        "map_changed",
        "Something stands that the map lacks",
        "It is {} across, and stayed in place: furniture, stock or a shut door.",
        _UPDATE,
    ),
    "gone": (
        "map_changed",
        "Something on the map has gone",
        "Beams pass through something {} across: it has been moved, removed or opened.",
        _UPDATE,
    ),
}


def map_change_findings(changes: Sequence[MapChange]) -> Iterator[Finding]:
    """One finding for each kind of change. `changes` has the largest of each kind first."""
    for name, (kind, title, text, advice) in _WORDS.items():
        if alike := [change for change in changes if change.kind == name]:
            size = f"{math.hypot(*np.ptp(alike[0].centres, axis=0)) + BLOCK:.1f} m"
            occurrences = [
                Occurrence.at(change.time, change.time, change.centres.mean(axis=0).tolist())
                for change in alike[:MAX_OF_A_KIND]
            ]
            yield Finding(kind, WARNING, title, text.format(size), advice, occurrences, len(alike))
