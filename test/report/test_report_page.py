import json
import math
import re
import shlex
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from pf_localization.analysis.drive_analysis import DriveAnalysis
from pf_localization.analysis.map_history import MAX_MAPS
from pf_localization.cli.main import main
from pf_localization.geometry.se2 import compose
from pf_localization.inputs.pipeline import Pipeline
from pf_localization.inputs.result import Result
from pf_localization.localizer.estimate import Estimate, State
from pf_localization.parameters import Parameters
from pf_localization.replay.run import replay
from pf_localization.report.page import write_report
from pf_localization.report.recording import Recording
from pf_localization.simulator import messages
from pf_localization.simulator.drive import Drive, Lidar, Scenario, simulate
from pf_localization.simulator.recording import record

expect = pytest.importorskip("playwright.sync_api").expect

HOSTILE = "<img src=x onerror=alert(1)><!--<script>{{7*7}}"
KIDNAP = 30  # s
LOST_FROM, LOST_UNTIL = 7666, 7670  # s into the long drive
RIVALS = ((3.0, 2.0, 0.0), (15.0, 9.0, 0.0), *[(float(x), 4.0, 0.0) for x in range(7)])


class Rewritten(Drive):
    """A drive with other messages."""

    def __init__(self, drive, events):
        vars(self).update(vars(drive), _events=events)

    def __iter__(self):
        return self._events()


def with_other_localizer(drive):
    """Adds a map→odom that is never corrected. Arms block the view while it is carried."""

    def events():
        frozen = compose(drive.true_pose(0), (0.3, 0.0, 0.0))
        for topic, arrival, message in drive:
            if hasattr(message, "ranges") and KIDNAP <= arrival < KIDNAP + 1:
                angles = np.linspace(0, math.tau, len(message.ranges))
                message.ranges[:] = 0.6 + 0.2 * np.sin(3 * angles + 40 * arrival)
            yield topic, arrival, message
            if topic == "/odom":
                stamp = drive.stamp_ns(arrival)
                yield "/tf", arrival, messages.tf_message(stamp, frozen, "map", "odom")

    return Rewritten(drive, events)


def data_in(path):
    text = re.search(r'id="data"[^>]*>(.*?)</script>', path.read_text(encoding="utf-8"))[1]
    return json.loads(text, parse_constant=pytest.fail)  # a browser refuses NaN


@pytest.fixture(scope="module")
def kidnap(tmp_path_factory):
    """A drive, its summary and its report."""
    lidar = Lidar(topic=f"/</script>{HOSTILE}", frame=HOSTILE)
    scenario = Scenario(duration=45, kidnap_at=KIDNAP, odometry_rate=20, lidars=(lidar,))
    drive, folder = simulate("office", scenario), tmp_path_factory.mktemp("kidnap") / HOSTILE
    record(with_other_localizer(drive), folder)
    options = {"initial_pose": drive.true_pose(0), "reference": folder / "reference.tum"}
    summary = replay(folder / "bag", folder / "out", map_file=folder / "map.yaml", **options)
    return drive, summary, folder / "out/report.html"


@pytest.fixture(scope="module")
def long_drive(kidnap, tmp_path_factory):
    """The report of over two hours at 5 Hz, late in which two places compete for a while."""
    drive, summary, _ = kidnap
    pipeline = Pipeline(Parameters())
    pipeline.set_map(drive.map)
    analysis = DriveAnalysis(pipeline, 0.0)
    recording, points = Recording(pipeline, analysis), np.ones((20, 2))
    for time in np.arange(0, 7800, 0.2).round(1).tolist():
        pose = (10 + 8 * math.sin(time / 20), 6.0, 0.0)
        estimate = Estimate(State.TRACKING, pose, fit=0.9, points=points)
        if LOST_FROM <= time < LOST_UNTIL:
            rivals = {"candidates": RIVALS, "candidate_weights": (0.5, 0.3, *[0.02] * 7)}
            estimate = Estimate(State.LOST, fit=0.8, points=points, **rivals)
        result = Result(0, 0, time, estimate, odometry=pose)
        recording.add(result, None, analysis.add(result))
    findings = [finding.as_json() for finding in analysis.findings()]
    path = tmp_path_factory.mktemp("long") / "report.html"
    summary = summary | {"findings": findings, "duration_s": 7800}
    write_report(path, recording, summary, None, analysis.map_changes())
    return path


@pytest.fixture
def open_report(open_page):
    def open_and_wait(path, *more, **options):
        page = open_page(path, *more, **options)
        page.wait_for_selector("body[data-ready]")
        return page

    return open_and_wait


def drawn(page, name):
    """The points of the map's layers of that name."""
    traces = page.evaluate("document.getElementById('map').data")
    named = [trace for trace in traces if name in (trace["meta"], trace.get("name"))]
    return [point for trace in named for point in zip(trace["x"], trace["y"], strict=True)]


def shown_range(page, plot, axis="x"):
    return page.evaluate(f"document.getElementById('{plot}').layout.{axis}axis.range")


def type_time(page, text):
    page.fill("#time", text)
    page.press("#time", "Enter")


def shown_time(page):
    return float(page.input_value("#slider"))


def test_the_map_and_the_slider_are_in_view_together(kidnap, open_report, screen):
    page = open_report(kidnap[2], screen)
    for _ in ("at first", "after a click on a finding"):
        for part in ("#map", "#slider", "#time", "#readout"):
            expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
        page.locator(".finding .title").last.click()
    assert page.locator("#map").bounding_box()["height"] > screen[1] / 3
    assert page.evaluate("document.documentElement.scrollWidth") <= screen[0]


def test_the_page_shows_the_drive_and_names_stay_text(kidnap, open_report):
    drive, summary, path = kidnap
    page = open_report(path)
    assert HOSTILE in page.inner_text("h1")
    assert f"/</script>{HOSTILE}" in page.inner_text(".details")
    assert page.locator("img").count() == 0
    titles = [finding["title"] for finding in summary["findings"]]
    assert page.locator(".finding .title").all_inner_texts() == titles
    for name, time in (("start", 0), ("recovered", KIDNAP + 1), ("end", 45)):
        assert math.dist(drawn(page, name)[0], drive.true_pose(time)[:2]) < 1
    assert len(drawn(page, "directions")) > 3
    type_time(page, "0:10")
    assert page.inner_text("#state") == "tracking"
    assert math.dist(*drawn(page, "robot"), drive.true_pose(10)[:2]) < 0.1
    assert len(drawn(page, "scan")) > 100 and len(drawn(page, "particles")) > 10
    assert drawn(page, "other") and drawn(page, "reference")


def test_moving_around(kidnap, open_report):
    page = open_report(kidnap[2])
    whole = {plot: shown_range(page, plot) for plot in ("map", "timeline")}

    type_time(page, "1")
    page.click("#play")
    page.locator(".finding .title").first.click()
    expect(page.locator("#play")).to_have_text("Play")
    assert page.inner_text("#state") == "lost" and KIDNAP <= shown_time(page) < KIDNAP + 1
    low, high = shown_range(page, "timeline")
    assert KIDNAP - 8 < low < KIDNAP < high < KIDNAP + 10
    assert shown_range(page, "map") != whole["map"]

    page.uncheck("#layers [value=scan]")
    before = shown_time(page)
    for key in ("ArrowLeft", "ArrowLeft", "ArrowLeft", "ArrowRight"):
        page.keyboard.press(key)
    assert shown_time(page) == pytest.approx(before - 0.2, abs=0.01)
    assert drawn(page, "robot") and not drawn(page, "scan")

    for _ in range(3):
        page.click("#zoom-in")
    for time in ("2", "20", "44"):
        type_time(page, time)
        for axis, value in zip("xy", *drawn(page, "robot"), strict=True):
            low, high = shown_range(page, "map", axis)
            assert low < value < high < low + 5

    page.click("#reset")
    assert shown_range(page, "timeline") == whole["timeline"]
    page.click("#zoom-in")
    page.dblclick("#map", position={"x": 80, "y": 20}, delay=30)
    page.wait_for_function(
        "low => Math.abs(document.getElementById('map').layout.xaxis.range[0] - low) < 0.1",
        arg=whole["map"][0],
    )


def test_the_command_for_a_moment_tracks_from_its_first_scan(
    kidnap, open_report, tmp_path, monkeypatch
):
    command = open_report(kidnap[2], fragment="#t=38").inner_text("#command")
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(main, [*shlex.split(command)[1:], "--no-report"]).exit_code == 0
    summary = json.loads((tmp_path / "moment/summary.json").read_text())
    assert summary["start_s"] == pytest.approx(38, abs=0.1)
    assert summary["states"]["tracking"] >= summary["scans"] - 1 > 60


def test_a_long_drive_keeps_every_scan_around_an_incident(long_drive):
    times = np.array(data_in(long_drive)["frames"]["time"])
    around = times[(times > LOST_FROM - 3.1) & (times < LOST_UNTIL + 3.1)]
    assert len(around) == 51 and len(times) < 1200


def test_a_link_opens_at_its_moment_and_shows_the_rivals(long_drive, open_report):
    page = open_report(long_drive, fragment=f"#t={LOST_FROM}")
    assert page.input_value("#time") == "2:07:46.0" and "2:07:46" in page.inner_text(".where")
    assert "a guess, drawn at A (3.0, 2.0) · fit 80%" in page.inner_text("#facts")
    assert drawn(page, "rivals")[:2] == [(3, 2), (15, 9)] and drawn(page, "scan")[0] == (4, 3)
    assert drawn(page, "last") == [pytest.approx((10 + 8 * math.sin(383.29), 6), abs=0.01)]
    rows = [" ".join(row.split()) for row in page.locator("#rivals button").all_inner_texts()]
    assert rows[:2] == ["A (3.0, 2.0) 50%", "B (15.0, 9.0) 30%"]
    assert rows[-2:] == ["3 more 6%", "none of these 6%"]
    page.locator("#rivals button").nth(1).click()
    assert drawn(page, "scan")[0] == (16, 10) and "fit" not in page.inner_text("#facts")
    page.click("#rivals summary")
    type_time(page, "2:07:48")
    expect(page.locator("#rivals button").first).to_be_hidden()
    page.wait_for_function("() => location.hash == '#t=7668'")
    type_time(page, "soon")
    assert shown_time(page) == 7668


def test_a_run_with_many_maps_and_bad_scans_keeps_the_maps_that_matter(tmp_path):
    drive = simulate("office", Scenario(duration=12, odometry_rate=10))

    def events():
        for topic, arrival, message in drive:
            if topic == "/scan" and (arrival < 0.1 or arrival > 10):  # as a mapper would send
                cells = drive.map.cells.copy()
                cells[0, 0] = round(arrival * 10) % 50
                yield "/map", arrival, messages.map_message(replace(drive.map, cells=cells))
            if topic == "/scan" and 3 < arrival < 4:
                message.ranges[:] = math.nan
            if topic == "/scan" and 5 < arrival < 6:
                message.angle_increment = math.nan
            yield topic, arrival, message

    record(Rewritten(drive, events), tmp_path)
    summary = replay(tmp_path / "bag", tmp_path, initial_pose=drive.true_pose(0))
    data = data_in(tmp_path / "report.html")
    assert len(data["maps"]) == MAX_MAPS
    assert {data["samples"]["map"][0], data["samples"]["map"][-1]} <= {
        m["id"] for m in data["maps"]
    }
    (dropped,) = (each for each in summary["findings"] if each["title"] == "10 scans dropped")
    assert dropped["start_s"] == pytest.approx(5, abs=0.1)


def test_a_kidnap_is_scored_apart_and_the_bags_own_localizer_is_compared(kidnap):
    _, summary, _ = kidnap
    errors, found = summary["errors"], {each["kind"]: each for each in summary["findings"]}
    assert errors["tracking"]["position_m"]["max"] < 0.05
    assert errors["tracking"]["matched_poses"] == summary["states"]["tracking"]
    assert summary["findings"][0]["kind"] == "lost" and "carried" in summary["findings"][0]["text"]
    fits = re.search(r"(\d+)% on average, and ours (\d+)%", found["recorded_localizer"]["text"])
    assert int(fits[1]) < 50 and int(fits[2]) > 85
