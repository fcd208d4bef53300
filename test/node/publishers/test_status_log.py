from pf_localization.inputs.status import Status
from pf_localization.localizer.estimate import State
from pf_localization.node.publishers.status_log import StatusLog


def logged(*stretches):
    """The (time, state) of each log line, for stretches of (state, seconds) ticked at 4 Hz."""
    states = [state for state, seconds in stretches for _ in range(round(4 * seconds))]
    status_log = StatusLog()
    return [
        (tick / 4, state)
        for tick, state in enumerate(states)
        if status_log.is_due(Status(State(state), "a reason"), tick / 4)
    ]


def test_a_normal_start_logs_only_that_it_tracks():
    assert logged(("waiting", 1.75), ("searching", 1), ("tracking", 99)) == [(2.75, "tracking")]


def test_a_quick_search_after_a_long_wait_is_not_logged():
    lines = logged(("waiting", 10), ("searching", 0.25), ("tracking", 1))
    assert lines == [(2, "waiting"), (10.25, "tracking")]


def test_a_search_that_lasts_is_logged_and_repeated():
    assert logged(("searching", 40)) == [(2, "searching"), (32, "searching")]


def test_a_fault_is_logged_at_once():
    lines = logged(("tracking", 1), ("lost", 0.25), ("tracking", 0.75), ("waiting", 1))
    assert lines == [(0, "tracking"), (1, "lost"), (1.25, "tracking"), (2, "waiting")]
