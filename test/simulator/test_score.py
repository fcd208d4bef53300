import math

import pytest

from pf_localization.errors import LocalizationError
from pf_localization.simulator.score import Score

TRUTH = {second * 10**9: (1.0, 2.0, math.pi) for second in range(4)}


def test_errors_are_taken_at_equal_stamps_and_across_the_seam_in_yaw():
    poses = {10**9: (1.3, 2.4, 0.1 - math.pi), 2 * 10**9: (1.0, 2.0, math.pi - 0.1), 5: (9, 9, 0)}
    score = Score.of(poses, TRUTH)
    assert score.describe() == (
        "Localized 2 of 4 scans, the first after 1.0 s.\n"
        "Error against ground truth: RMSE 0.3536 m and 5.73°, at worst 0.5000 m."
    )
    score.check(0.36)
    with pytest.raises(LocalizationError, match="RMSE"):
        score.check(0.35)


def test_a_few_good_poses_are_no_success():
    with pytest.raises(LocalizationError, match="only 1 of 4"):
        Score.of({0: TRUTH[0]}, TRUTH).check(0.1)
    with pytest.raises(LocalizationError, match="no pose"):
        Score.of({}, TRUTH)
