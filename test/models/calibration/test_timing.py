from types import SimpleNamespace

import numpy as np
import pytest

from pf_localization.geometry.se2 import between, invert, transform_points
from pf_localization.models.calibration.timing import Timing, deskewed
from pf_localization.models.timed_scan import SweepOrder, TimedScan

START, DURATION, LATE = 5.0, 0.1, 0.03  # s


def pose_at(time):
    """On a circle, at 1 m/s and 1 rad/s."""
    return np.sin(time), -np.cos(time), time


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("seam", [0.0, 0.3])
def test_each_return_is_put_back_where_it_stands_in_the_world(rng, direction, seam):
    posts, listed = rng.uniform(-5, 5, (50, 2)), np.arange(50) / 50
    times = START + DURATION * (direction * (listed - seam + 1e-9) % 1)
    seen = [
        transform_points(invert(pose_at(t)), post) for t, post in zip(times, posts, strict=True)
    ]
    timed = TimedScan(np.column_stack([seen, listed]), (0.0, 0.0), START + LATE)
    timing = Timing(SweepOrder(direction, seam), DURATION, LATE)

    scan = deskewed(timed, timing, SimpleNamespace(at=pose_at), START)

    assert transform_points(pose_at(START), scan.points) == pytest.approx(posts, abs=0.001)
    origins = [between(pose_at(START), pose_at(time))[:2] for time in times]
    assert scan.beams[:, 2:] == pytest.approx(np.array(origins), abs=0.001)
