"""A stretch off the map counts once it has rejoined, with its closing error spread along it.

So does one where the map leaves the pose open, as along a bare corridor.
"""

import math
from itertools import accumulate, pairwise

from pf_localization.analysis.map_changes.view import View
from pf_localization.analysis.thinned import Thinned
from pf_localization.geometry.se2 import Pose, between, compose, interpolate

MAX_VIEWS = 4_000  # that are held; a longer stretch is thinned


class Excursions:
    """Takes the views of one unbroken track, and holds back those that are not anchored."""

    def __init__(self) -> None:
        self._departure: View | None = None  # the last view that was anchored
        self._away = Thinned[View](MAX_VIEWS)

    def add(self, view: View) -> list[View]:
        """The views that are now placed for good."""
        if not view.anchored:
            self._away.add(view)
            return []
        placed = self._rejoin(view) if self._away.items else []
        self._departure = view
        return [*placed, view]

    def _rejoin(self, arrival: View) -> list[View]:
        """The held views, placed between the two ends on the map."""
        views, self._away = self._away.items, Thinned(MAX_VIEWS)
        departure = self._departure or arrival  # a drive that began off the map has only one end
        *driven, whole = accumulate(_step(*pair) for pair in pairwise([departure, *views, arrival]))
        return [
            view._replace(
                pose=interpolate(
                    _from(departure, view), _from(arrival, view), so_far / (whole or 1)
                )
            )
            for view, so_far in zip(views, driven, strict=True)
        ]


def _from(anchor: View, view: View) -> Pose:
    """Where the scans alone put `view` on the map, if `anchor` is right."""
    return compose(anchor.pose, between(anchor.local_pose, view.local_pose))


def _step(first: View, second: View) -> float:
    return math.dist(first.local_pose[:2], second.local_pose[:2])
