"""A stretch off the map counts once it has rejoined, with its closing error spread along it."""

import math
from itertools import accumulate, pairwise

from pf_localization.analysis.map_changes.view import View
from pf_localization.analysis.thinned import Thinned
from pf_localization.geometry.se2 import Pose, between, compose, interpolate

REJOINED_AFTER = 2.0  # m driven on the map again, by when the pose has shed its drift
MAX_VIEWS = 4_000  # that are held; a longer stretch is thinned


class Excursions:
    """Takes the views of one unbroken track, and holds back those that are off the map."""

    def __init__(self) -> None:
        self._departure: View | None = None  # the last view on the map
        self._away = Thinned[View](MAX_VIEWS)
        self._latest: View | None = None
        self._back_for = 0.0  # m

    def add(self, view: View) -> list[View]:
        """The views that are now placed for good."""
        before, self._latest = self._latest, view
        if not (view.off_map or self._away.items):
            self._departure = view
            return [view]
        self._away.add(view)
        self._back_for = 0.0 if view.off_map or not before else self._back_for + _step(before, view)
        return self.close() if self._back_for >= REJOINED_AFTER else []

    def close(self) -> list[View]:
        """The held views, placed between the two ends on the map. None if it is still away."""
        departure, views, arrival = self._departure, self._away.items, self._latest
        if not views or arrival is None or arrival.off_map:
            return []
        self._departure, self._away = arrival, Thinned(MAX_VIEWS)
        departure = departure or arrival  # a drive that began off the map has only one end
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
