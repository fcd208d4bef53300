import math

import numpy as np

from pf_localization.analysis.map_changes.excursions import MAX_VIEWS, Excursions
from pf_localization.analysis.map_changes.view import View


def views(count, away):
    """Along x in steps of 0.1 m. The scans drift 2% to the left, as does the pose off the map."""
    for index in range(count):
        x, off_map = index / 10, index in away
        pose = (x, 0.02 * (index - away.start) / 10 if off_map else 0.0, 0.0)
        yield View(index, pose, (x + 5, 0.02 * x, 0.0), not off_map, np.empty((0, 4), np.float32))


def placed(count, away):
    excursions = Excursions()
    return [each for view in views(count, away) for each in excursions.add(view)]


def test_the_closing_error_is_spread_along_the_stretch():
    done = placed(400, away=range(100, 300))
    assert [view.time for view in done] == list(range(400))
    assert max(math.dist(view.pose[:2], (view.time / 10, 0)) for view in done) < 1e-6


def test_a_stretch_that_never_rejoins_does_not_count():
    assert [view.time for view in placed(300, away=range(100, 300))] == list(range(100))


def test_a_long_stretch_is_thinned():
    assert MAX_VIEWS / 2 < len(placed(3 * MAX_VIEWS, range(1, 3 * MAX_VIEWS - 1))) <= MAX_VIEWS + 2
