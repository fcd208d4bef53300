import numpy as np

from pf_localization.analysis.map_changes.view_picker import ViewPicker
from pf_localization.inputs.result import WRONG_MOUNTING, Result
from pf_localization.localizer.estimate import Estimate, State
from pf_localization.models.scan import Scan

SCAN = Scan.from_points(np.array([[1.0, 0.0]]), (0.0, 0.0))


def tracked(x, sigma=0.03):
    covariance = np.diag([sigma, 0.03, 0.01]) ** 2
    return Result(0, 0, 0.0, Estimate(State.TRACKING, (x, 0.0, 0.0), covariance), scan=SCAN)


def times_picked(results):
    """Of results that come a second apart."""
    picker = ViewPicker(interval=0.5, tolerance=0.1)
    views = [view for time, result in enumerate(results) for view in picker.add(result, time)]
    return [view.time for view in views + picker.flush()]


def test_views_along_a_bare_corridor_wait_until_the_map_fixes_the_pose_again():
    drive = [tracked(0), tracked(1), tracked(2, sigma=0.2), tracked(3, sigma=0.4)]
    assert times_picked(drive) == [0, 1]
    assert times_picked([*drive, tracked(4)]) == [0, 1, 2, 3, 4]


def test_a_wrong_mounting_discredits_the_views_before_it_and_another_drop_does_not():
    def ending_in(cause):
        return [tracked(0), tracked(1), Result(0, 0, 0.0, Estimate(State.WAITING), dropped=cause)]

    assert times_picked(ending_in(WRONG_MOUNTING)) == []
    assert times_picked(ending_in("no odometry")) == [0, 1]
