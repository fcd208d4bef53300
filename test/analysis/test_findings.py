from dataclasses import replace
from types import SimpleNamespace

import pytest

from pf_localization.analysis.drive_analysis import DriveAnalysis
from pf_localization.analysis.findings import clock_time
from pf_localization.analysis.incidents import MAX_OF_A_KIND
from pf_localization.analysis.input_findings import InputFaults
from pf_localization.analysis.recorded_localizer import RecordedLocalizer
from pf_localization.inputs.notices import Notice
from pf_localization.inputs.pipeline import Pipeline, Result
from pf_localization.localizer.estimate import Estimate, State
from pf_localization.parameters import Parameters


def tracking(time, y=0.0, fit=0.9, **more):
    """Driving along x at 1 m/s."""
    estimate = Estimate(State.TRACKING, (time, y, 0.0), fit=fit, **more)
    return Result(0, 0, time, estimate, odometry=(time, 0.0, 0.0))


def untracked(time, state=State.LOST, **more):
    return Result(0, 0, time, Estimate(state, **more), odometry=(time, 0.0, 0.0))


def findings_of(scan_at, seconds=30, notices=(), error_at=lambda _: None):
    analysis = DriveAnalysis(Pipeline(Parameters()), 0.0)
    for time in (index / 10 for index in range(seconds * 10)):
        for notice in notices:
            if notice.time == time:
                analysis.add_notice(notice)
        if result := scan_at(time):
            analysis.add(result, error_at(time))
    return [finding.as_json() for finding in analysis.findings()]


def test_a_clean_drive_has_no_finding():
    assert findings_of(tracking) == []


def test_jumps_pauses_poor_fits_and_drops_get_their_time_and_place():
    def scan_at(time):
        if time == 25:
            return Result(0, 0, time, Estimate(State.WAITING), dropped="no odometry")
        fit = 0.3 if time in (0.5, 0.6) or time > 27 else 0.9
        return None if 10 <= time < 15 else tracking(time, 2.0 * (time >= 20), fit)

    assert [(it["kind"], it["title"], it["start_s"], it["x"]) for it in findings_of(scan_at)] == [
        ("poor_fit", "Poor fit for 2.8 s", 27.1, 27.0),
        ("jump", "Jump of 2.00 m and 0°", 20.0, 19.9),
        ("pause", "No scan for 5.1 s", 9.9, 9.9),
        ("dropped_scans", "1 scan dropped", 25.0, 24.9),
    ]


@pytest.mark.parametrize(
    ("fit", "until", "severity"),
    [(0.15, 25, "problem"), (0.15, 10, "warning"), (0.35, 25, "warning")],
)
def test_a_fit_that_stays_at_chance_is_a_problem(fit, until, severity):
    (found,) = findings_of(lambda time: tracking(time, fit=fit if 5 < time < until else 0.9))
    assert (found["kind"], found["severity"]) == ("poor_fit", severity)


def test_a_tracked_pose_far_from_the_reference_is_listed():
    (found,) = findings_of(tracking, error_at=lambda time: 2.5 if 5 <= time <= 7 else 0.29)
    assert (found["kind"], found["start_s"], found["end_s"]) == ("reference", 5, 7)
    assert "2.50 m" in found["title"]


def test_slip_and_driving_off_the_map_are_not_jumps_or_poor_fits():
    def scan_at(time):
        slipped = min(max(time - 3, 0), 0.2) * 10  # 2 m sideways
        fit = 0.2 if 10 <= time < 20 else 0.9
        return tracking(time, slipped, fit, slipping=3 < time < 3.25, off_map=14 <= time < 20)

    slip, off_map = findings_of(scan_at)
    assert (slip["kind"], slip["start_s"]) == ("slip", 3.1) and "by 2.0 m" in slip["text"]
    assert (off_map["kind"], off_map["start_s"], off_map["end_s"]) == ("off_map", 14, 19.9)
    assert "rejoined the map after 0:19.9" in off_map["text"]


@pytest.mark.parametrize(
    ("reported", "title"),
    [(3, "The wheels slipped"), (0, "its odometry did not"), (-1, "the wrong way")],
)
def test_a_slip_says_what_the_wheels_reported(reported, title):
    def scan_at(time):
        odometry = (time + (reported - 1) * min(max(time - 3, 0), 2), 0.0, 0.0)
        return replace(tracking(time, slipping=3 < time <= 5), odometry=odometry)

    (found,) = findings_of(scan_at)
    assert found["kind"] == "slip" and found["title"].endswith(title)


def test_a_pause_does_not_end_a_stretch_off_the_map():
    found, _ = findings_of(lambda t: None if 8 < t < 11 else tracking(t, off_map=5 <= t <= 15))
    assert (found["start_s"], found["end_s"], found["count"]) == (5, 15, 1)


def test_a_pose_lost_off_the_map_says_so():
    (lost,) = findings_of(lambda t: untracked(t, off_map=True) if t > 9 else tracking(t))
    assert lost["kind"] == "lost" and "max_uncertainty" in lost["text"]


@pytest.mark.parametrize(
    ("fit", "weights", "title"),
    [
        (0.3, (0.05, 0.05), "The map does not show this place"),
        (0.1, (0.9, 0.05), "The map does not show this place"),
        (0.7, (0.2, 0.1), "No place fits well"),
        (0.95, (0.5, 0.49), "Several places look alike"),
        (0.85, (0.1, 0.3), "Several places look alike"),
        (0.95, (0.8, 0.01), "Searched for 29.9 s in vain"),
    ],
)
def test_a_search_that_does_not_end_says_why(fit, weights, title):
    rivals = {"candidates": ((1.0, 2.0, 0.0), (9.0, 2.0, 0.0)), "candidate_weights": weights}
    (found,) = findings_of(lambda time: untracked(time, State.SEARCHING, fit=fit, **rivals))
    assert found["title"] == title


@pytest.mark.parametrize(
    ("kind", "until", "severity"),
    [
        ("clock_offset", 20, "note"),
        ("clock_offset", 30, "warning"),
        ("floor_in_view", 3, "note"),
        ("floor_in_view", 20, "warning"),
    ],
)
def test_an_estimate_that_the_drive_withdrew_is_only_a_note(kind, until, severity):
    faults, fault = InputFaults(), Notice("warning", f"{kind}:laser", "it is wrong", 0)
    for time in range(30):
        faults.set_lasting(time, [fault] if time < until else [], None)
    assert [finding.severity for finding in faults.findings(30)] == [severity]


def test_a_gross_mounting_fault_is_not_blamed_on_the_map():
    notices = [Notice("error", "mounting:laser", "it is upside down", 9.0)]
    found = findings_of(lambda t: untracked(t, State.SEARCHING, fit=0.3), notices=notices)
    assert [finding["kind"] for finding in found] == ["mounting"]


def test_a_carried_robot_and_a_blocked_view_are_two_causes():
    def scan_at(time):
        return (
            untracked(time) if 5 <= time < 8 or 20 <= time < 21 else tracking(time, 7 * (time > 6))
        )

    carried, blocked = findings_of(scan_at)
    assert (carried["kind"], carried["start_s"], carried["end_s"]) == ("lost", 5, 8)
    assert "7.0 m" in carried["text"] and "carried" in carried["text"]
    assert (blocked["kind"], blocked["start_s"]) == ("lost", 20) and "blocked" in blocked["text"]


def test_a_carried_robot_that_is_found_at_once_is_more_than_a_jump():
    def scan_at(time):
        motion = SimpleNamespace(run=int(time > 6), pose=(time, 0.0, 0.0))
        return tracking(time, 7 * (time > 6), scan_motion=motion)

    (found,) = findings_of(scan_at)
    assert (found["severity"], found["start_s"]) == ("problem", 6.1) and "carried" in found["text"]


@pytest.mark.parametrize("lost_for", [0, 2])
def test_drift_while_no_scan_could_be_used_is_not_taken_for_a_carry(lost_for):
    def scan_at(time):
        if 5 <= time < 20:
            return Result(0, 0, time, Estimate(State.WAITING), dropped="frozen lidar")
        return untracked(time) if 20 <= time < 20 + lost_for else tracking(time, 9 * (time > 6))

    (found,) = findings_of(scan_at)
    assert "9.0 m" in found["text"] and "15.1 s without a usable scan" in found["text"]


@pytest.mark.parametrize(("breaks", "title"), [(0, "Jump of 7.00 m"), (1, "Moved by 7.0 m")])
def test_without_odometry_a_jump_is_measured_from_the_scans(breaks, title):
    def scan_at(time):
        run = breaks * (time > 6)
        motion = SimpleNamespace(run=run, pose=(time + 50 * run, 0.0, 0.0))
        return replace(tracking(time, 7 * (time > 6), scan_motion=motion), odometry=None)

    (found,) = findings_of(scan_at)
    assert found["title"].startswith(title) and "odometry led" not in found["text"]


@pytest.mark.parametrize(
    ("off_at", "severity", "verdict"),
    [
        (lambda time: 0.1, "note", "agrees"),
        (lambda time: 4.0 * (time == 1234.5), "warning", "disagrees"),
        (lambda time: 15.0, "note", "never fits this map"),
    ],
)
def test_the_bags_own_localizer_is_judged_by_every_scan(off_at, severity, verdict):
    pipeline = SimpleNamespace(fit_at=lambda pose, _: 0.9 * (pose[1] < 0.5))
    compared = RecordedLocalizer(pipeline)
    for time in (index / 2 for index in range(4000)):
        pipeline.recorded_map_to_odom = (0.0, off_at(time), 0.0)
        compared.add(time, tracking(time))
    (found,) = compared.findings()
    assert found.severity == severity and found.title.endswith(f"localizer {verdict}")


def test_repeats_are_one_finding_that_leads_with_the_worst():
    def scan_at(time):
        return untracked(time) if time % 4 > 3.55 or 100 <= time < 102 else tracking(time)

    (lost,) = findings_of(scan_at, seconds=201)
    assert (lost["count"], lost["start_s"], lost["end_s"]) == (50, 99.6, 102)
    assert len(lost["occurrences"]) == MAX_OF_A_KIND


@pytest.mark.parametrize(
    ("time", "kinds"),
    [(9.0, "frozen_lidar lost"), (1.0, "lost frozen_lidar"), (14.0, "lost frozen_lidar")],
)
def test_a_sensor_fault_comes_before_the_loss_that_it_explains(time, kinds):
    notices = [Notice("warning", "frozen_lidar:laser", "it repeats", t) for t in (time, time + 0.5)]
    found = findings_of(lambda t: untracked(t) if 10 <= t < 15 else tracking(t), notices=notices)
    assert [finding["kind"] for finding in found] == kinds.split()
    assert ("The lidar froze" in found[1]["advice"]) == (time == 9)


@pytest.mark.parametrize(("found_at", "first"), [(3, "lost"), (12, "clock_offset")])
def test_a_corrected_fault_explains_only_a_loss_from_before_it_was_found(found_at, first):
    notices = [Notice("warning", "clock_offset:laser", "late", t) for t in range(found_at, 30)]
    found = findings_of(lambda t: untracked(t) if 10 <= t < 15 else tracking(t), notices=notices)
    assert found[0]["kind"] == first


def test_a_fault_that_comes_back_is_one_finding_with_each_stretch():
    told = [("warning", 1.0), ("error", 40.0), ("error", 50.0), ("warning", 80.0)]
    notices = [Notice(level, "mounting:laser", f"as at {t:.0f}", t) for level, t in told]
    (finding,) = findings_of(tracking, 90, notices)
    assert (finding["severity"], finding["text"], finding["count"]) == ("problem", "As at 50.", 3)
    assert [(it["start_s"], it["end_s"]) for it in finding["occurrences"]] == [
        (40, 50),
        (1, 1),
        (80, 80),
    ]


@pytest.mark.parametrize(
    ("seconds", "text"), [(7.54, "0:07.5"), (59.99, "1:00.0"), (7666, "2:07:46.0")]
)
def test_times_read_as_on_a_clock(seconds, text):
    assert clock_time(seconds) == text
