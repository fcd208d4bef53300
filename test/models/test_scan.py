import math

import numpy as np
import pytest

from pf_localization.models.scan import Scan


def test_thinning_counts_ends_by_the_length_that_they_cover():
    leg = np.column_stack([np.full(300, 0.8), np.linspace(0, 0.25, 300)])
    wall = np.column_stack([np.full(100, 5.0), np.linspace(-6, 6, 100)])
    both = Scan.from_points(np.concatenate([leg, wall]))
    assert np.sum(both.thinned(120).points[:, 0] < 1) == 3
    assert Scan.from_points([[3.0, 4.0]]).thinned(9, extra=0.5).points[0] == pytest.approx(
        [3.3, 4.4]
    )


def test_ranges_become_beams_in_the_base_frame_without_those_that_did_not_return():
    ranges = [1.0, math.inf, 2.0, math.nan, 0.05, 30.0]
    scan = Scan.from_ranges(ranges, 0.0, math.pi / 2, 0.1, 30.0, mounting=(0.5, 0.0, math.pi / 2))
    assert scan.beams == pytest.approx(np.array([[0.5, 1, 0.5, 0], [0.5, -2, 0.5, 0]]))
