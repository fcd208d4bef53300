"""Findings about the map: what has come, and what has gone."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from pf_localization.analysis.findings import WARNING, Finding, Occurrence
from pf_localization.analysis.incidents import MAX_OF_A_KIND
from pf_localization.analysis.map_changes.changes import MapChange

_WORDS = {
    "new": ("Something stands that the map lacks", "It is {} across, and stayed in place."),
    "gone": (
        "Something on the map has gone",
        "Beams pass through something {} across: it has been removed or opened.",
    ),
}
_ADVICE = "If the change is to stay, draw it into the map with pf-localization update-map."


def map_change_findings(changes: Sequence[MapChange]) -> Iterator[Finding]:
    """One finding for each kind of change. `changes` has the largest first."""
    for kind, (title, text) in _WORDS.items():
        if alike := [change for change in changes if change.kind == kind]:
            size = f"{math.hypot(*np.ptp(alike[0].centres, axis=0)):.1f} m"
            occurrences = [
                Occurrence.at(change.time, change.time, change.centres.mean(axis=0))
                for change in alike[:MAX_OF_A_KIND]
            ]
            yield Finding(
                "map_changed", WARNING, title, text.format(size), _ADVICE, occurrences, len(alike)
            )
